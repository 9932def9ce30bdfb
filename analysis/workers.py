"""How analyses share the cores: stages run in other processes, and BLAS keeps to one thread."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, chdir, contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed
from joblib.parallel import LokyBackend, get_active_backend
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
_FIXATIONS_WORTH_WORKERS, _TIMES_WITHOUT_MODELS = 1000, 10
_BYTES_WORTH_WORKERS = 200_000_000  # A worker takes as long to start as it does to import a third of this.
_MOST_WORKERS = 4  # Each holds its own libraries, and more would pass 4 GB on a large study.
_WORKERS_IMPORT = (".categories.analysis", ".parts.analysis", "scipy.optimize", ".report.figures.pdf")
_imported_early = ContextVar("imported_early", default=False)


def workers_for(fixations: int, with_models: bool = True) -> int:
    """One number for every stage: asked for another, joblib would wait for its pool to empty and then resize it."""
    enough = fixations >= _FIXATIONS_WORTH_WORKERS * (1 if with_models else _TIMES_WITHOUT_MODELS)
    return min(cpu_count(), _MOST_WORKERS) if enough or _imported_early.get() else 1


def workers_for_files(sizes_bytes: Sequence[int]) -> int:
    return min(cpu_count(), _MOST_WORKERS, len(sizes_bytes)) if sum(sizes_bytes) >= _BYTES_WORTH_WORKERS else 1


@contextmanager
def started(jobs: Sequence[Callable[[], T]], workers: int) -> Iterator[Iterator[T]]:
    """Yield the jobs' results in order. They start at once with several `workers`, and otherwise as each is asked for.

    A job is pickled later, by another thread, so nothing that it holds may change meanwhile. Under a user's own
    `joblib.parallel_config` the jobs stay here, so that it reaches the folds inside them.
    """
    if workers == 1 or not jobs or _configured_by_user():
        yield (job() for job in jobs)
        return
    pool, folder = Parallel(workers, return_as="generator", batch_size=1, initializer=_prepare_worker), Path.cwd()
    with _as_workers_inherit():
        results = pool(delayed(_run_in)(folder, job) for job in jobs)
    try:
        yield results
        list(results)  # Closed before its end, the generator would stop the workers.
    finally:
        with warnings.catch_warnings(action="ignore"):  # After an error, joblib would warn of the jobs that it drops.
            results.close()


@contextmanager
def _as_workers_inherit() -> Iterator[None]:
    """What must hold from a worker's first moment: Ctrl-C is left to this process, and no module is the user's file.

    Python would look in the working directory first, where a lab's `random.py` would take the place of its own.
    """
    with ExitStack() as undo:
        with suppress(ValueError):  # Only the main thread may handle signals.
            undo.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN) or signal.SIG_DFL)
        if "PYTHONSAFEPATH" not in os.environ:
            os.environ["PYTHONSAFEPATH"] = "1"
            undo.callback(os.environ.pop, "PYTHONSAFEPATH", None)
        yield


def _prepare_worker() -> None:
    """A worker outlives the call that started it, and Windows lets nobody delete or rename the folder that it is in."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Windows, this is not inherited.
    os.chdir(sys.prefix)


def _run_in(folder: Path, job: Callable[[], T]) -> T:
    with chdir(folder):  # Relative paths must mean the same in a worker.
        return job()


class Pool(ExitStack):
    """Small jobs that touch no file, gathered into one queue so that no worker waits between the lots."""

    def __init__(self, workers: int) -> None:
        super().__init__()
        self.workers = workers
        self._jobs: list[Callable[[], Any]] = []
        self._results: list[Any] = []

    def add(self, jobs: Sequence[Callable[[], T]]) -> Iterator[T]:
        """Their results, which can be read after `start`."""
        self._jobs += jobs
        return map(self._result, range(len(self._jobs) - len(jobs), len(self._jobs)))

    def start(self) -> None:
        """Once, after the last `add`. A user's own joblib backend gets the jobs, if there is one."""
        if self.workers > 1 and _configured_by_user():
            self._results = Parallel()(delayed(job)() for job in self._jobs)
        else:
            self._finished = self.enter_context(started(self._jobs, self.workers))

    def _result(self, number: int) -> Any:
        while number >= len(self._results):
            self._results.append(next(self._finished))
        return self._results[number]


@contextmanager
def importing_early() -> Iterator[None]:
    """Import `analyze` while the workers import their share. Once they have, even the smallest study gains by them.

    This is for the command, whose process is ours: the garbage collector forgets every object made so far.
    """
    token = _imported_early.set(True)
    try:
        workers = workers_for(0)
        with started([partial(_import, _WORKERS_IMPORT)] * workers, workers):
            _import([".analyze"])
            yield
    finally:
        _imported_early.reset(token)


def _import(modules: Sequence[str]) -> None:
    gc.disable()  # What is imported stays to the end, so it need never be searched for garbage.
    try:
        for name in modules:
            import_module(name, __package__)
        gc.freeze()
    finally:
        gc.enable()


def _configured_by_user() -> bool:
    """Also true inside one of the user's own joblib workers."""
    backend, jobs = get_active_backend()
    return jobs is not None or not isinstance(backend, LokyBackend)


def one_thread() -> AbstractContextManager[object]:
    """Our matrix products are too small to gain from BLAS threads, and must round alike on any number of cores."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and only an import brings another."""
    return ThreadpoolController()
