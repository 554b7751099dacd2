"""Where independent pieces of work run: here, in local processes, or on a Dask cluster."""

import multiprocessing
import os
import pickle
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from copy import copy
from functools import partial
from typing import Any, TypeVar

import cloudpickle

from foreseal.background import in_background, wait_for
from foreseal.engine.dispatch import Job, Reply, ask_all, jobs_for
from foreseal.engine.series import Recipe, Series, rebuilt
from foreseal.errors import InputError
from foreseal.forecasters.fingerprint import Fingerprint
from foreseal.forecasters.interface import Forecast, Question
from foreseal.kinds.interface import Kind
from foreseal.study import MemoryLedger

# Starting workers takes about a second, so less work than this is quicker in one process.
_WORTH_PROCESSES_SECONDS = 3.0
_CONNECT_SECONDS = 10
_PARENT_POLL_SECONDS = 0.5

R = TypeVar("R")


class UnportableError(InputError):
    pass


def portable(work: Callable[..., R], data: Kind[Any], *task: Any) -> Callable[[], R]:
    """Return `work(data, *task)` for any process, with the objects that the task's first names."""
    data, study = copy(data), copy(data.study)
    code = study.objects_in(task[:1])
    study.objects = code | study.objects_in([study.plan.data, study.plan.model_extra])
    data.study, study.ledger = study, MemoryLedger()
    call = pickled(partial(work, data, *task), {"(kind)": type(data), **code})
    return partial(_call_pickled, call)


def _call_pickled(call: bytes) -> Any:
    return pickle.loads(call)()


def pickled(value: Any, code: Mapping[str, Any] | None = None) -> bytes:
    """The user's modules go by value: a worker may lack them, or their present state."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [m for m in Fingerprint(code or value).modules if m.__name__ not in registered]
    with ExitStack() as stack:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return bytes(cloudpickle.dumps(value))
        except Exception as error:
            raise UnportableError(f"a worker cannot be sent this study: {error}.") from None


def on_executor(
    data: Kind[Any], queues: Sequence[Sequence[Job]], executor: Executor | None
) -> Iterator[list[Reply]]:
    """Give each forecaster's whole walk to one worker, so that its warm starts are the same."""
    tasks = [walk_task(jobs[0].series, [job.question for job in jobs]) for jobs in queues]
    for jobs, answers in zip(queues, spread(walk, data, tasks, executor), strict=True):
        yield [Reply(job, *answer) for job, answer in zip(jobs, answers, strict=True)]


def walk_task(series: Series, questions: Sequence[Question]) -> tuple[Any, ...]:
    """Objects are sent along. Code in files is not, so the worker checks that it has the same."""
    return series.recipe, None if "objects" in series.identity["settings"] else series.id, questions


def walk(
    data: Kind[Any], recipe: Recipe, series_id: str | None, questions: Sequence[Question]
) -> list[tuple[Forecast, BaseException | None]]:
    """Answer questions with a forecaster built afresh, perhaps in another process."""
    series = rebuilt(data, recipe)
    if series_id not in (None, series.id):
        raise InputError(f"a worker has other code for `{series.name}`. Install the same there.")
    return [(reply.forecast, reply.fault) for reply in ask_all(jobs_for(series, data, questions))]


def spread(
    work: Callable[..., R],
    data: Kind[Any],
    tasks: Sequence[tuple[Any, ...]],
    executor: Executor | None,
) -> Iterator[R]:
    """Yield `work(data, *task)` for each task, in order.

    With no executor, work starts here, and moves to local processes once that would pay.
    """
    if executor:
        wrap: Any = partial if isinstance(executor, ThreadPoolExecutor) else portable
        yield from _submitted([wrap(work, data, *task) for task in tasks], executor)
        return
    spent = 0.0
    for done, task in enumerate(tasks):
        left = len(tasks) - done
        workers = min(left, os.cpu_count() or 1)
        if done and workers > 1 and spent / done * left > _WORTH_PROCESSES_SECONDS:
            with suppress(UnportableError), local_processes(workers) as processes:
                yield from _submitted([portable(work, data, *t) for t in tasks[done:]], processes)
                return
        began = time.monotonic()
        result = work(data, *task)
        spent += time.monotonic() - began
        yield result


def _submitted(calls: Sequence[Callable[[], R]], executor: Executor) -> Iterator[R]:
    futures: list[Future[R]] = []
    try:
        futures += map(executor.submit, calls)
        yield from map(wait_for, futures)
    except BrokenExecutor:
        raise InputError(
            "a worker process was killed, perhaps for lack of memory. What was stored is kept: "
            "run the command again."
        ) from None
    finally:
        for future in futures:
            future.cancel()


@contextmanager
def local_processes(workers: int) -> Iterator[Executor]:
    if multiprocessing.current_process().daemon:
        raise UnportableError("a worker of a pool cannot start workers of its own.")
    # Unlike the standard pool, this one does not run the user's script again in each worker.

    one_thread = {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        workers, env=one_thread, initializer=_start_worker, initargs=(os.getpid(),)
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _start_worker(parent: int) -> None:
    # What a worker prints goes to stderr, since stdout is for the result.
    os.dup2(2, 1)
    if os.name == "posix":
        in_background(_exit_with, parent)


def _exit_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(_PARENT_POLL_SECONDS)
    os._exit(1)


@contextmanager
def chosen_executor(executor: Executor | None, scheduler: str | None) -> Iterator[Executor | None]:
    """Connect to the Dask scheduler at an address, if one is given."""
    if scheduler is None:
        yield executor
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install foreseal's `cluster` extra.") from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        yield client.get_executor(pure=False)
