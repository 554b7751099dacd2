import os
from pathlib import Path
from typing import NamedTuple

import pytest

from foreseal.cli import main

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_configure(config):
    # Each worker has a core to itself, and idle BLAS threads would spin on the others'.
    if config.getoption("numprocesses", None):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


class Finished(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def shared():
    """The folder of real files, which is not part of the project."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the real data files are not beside this checkout")
    return SHARED_DATA


@pytest.fixture
def cli(capsys):
    """Run a `foreseal` command in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code, *capsys.readouterr())

    return run
