"""Settings that are right for a process that runs one command, and not for a library."""

import gc
import os
from collections.abc import Callable

from foreseal.garbage import few_collections

_STACK_SLOTS = 2**15


def run_alone(command: Callable[[], object]) -> None:
    # The matrices here are small: more BLAS threads only slow the start and spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Looking for pydantic's plugins reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    with few_collections():
        try:
            _on_a_roomy_stack(command)
        finally:
            # At exit, nothing needs collecting.
            gc.freeze()


def _on_a_roomy_stack(command: Callable[[], object]) -> None:
    """CPython maps and unmaps memory for each call that crosses the end of a block of frames.

    Nested imports make thousands of such calls, a tenth of start-up. One large frame gets a block
    of twice its size, and all the frames above it fit in the rest.
    """
    command()


_on_a_roomy_stack.__code__ = _on_a_roomy_stack.__code__.replace(co_stacksize=_STACK_SLOTS)
