"""The commands whose work has one size, and no peer: `init`, `demo` and `rehearse`."""

import tempfile
from dataclasses import dataclass

from benchmarks.commands import command_usage, python_seconds
from benchmarks.harness import Usage

JOBS = [
    ("init football", "init('football')"),
    ("demo", "demo()"),
    ("rehearse", "rehearse()"),
]


@dataclass(frozen=True)
class Timing:
    HEADING = (
        "| Command | Seconds | CPU seconds | In Python | Peak MiB |\n|---|---:|---:|---:|---:|"
    )

    command: str
    used: Usage
    python_seconds: float

    @property
    def cells(self):
        times = (self.used.seconds, self.used.cpu_seconds, self.python_seconds)
        memory = f"{self.used.peak_megabytes:.0f}"
        return [f"`{self.command}`", *(f"{each:.2f}" for each in times), memory]


def measure():
    for command, call in JOBS:
        with tempfile.TemporaryDirectory() as shell, tempfile.TemporaryDirectory() as python:
            yield Timing(command, command_usage(command, shell), python_seconds(call, python))
