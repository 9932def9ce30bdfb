import gc
import os
import signal
import subprocess
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import psutil
import pytest
from joblib import parallel_config

from sketchgaze.analysis.workers import Pool, importing_early, started, workers_for


def test_jobs_leave_this_process_only_when_asked_and_not_under_a_users_backend():
    with started([os.getpid], workers=2) as finished:
        assert list(finished) != [os.getpid()]
    with started([os.getpid], workers=1) as finished:
        assert list(finished) == [os.getpid()]
    for config in ({"backend": "loky", "n_jobs": 2}, {"n_jobs": 1}, {"backend": "sequential"}):
        with parallel_config(**config), started([os.getpid], workers=2) as finished:
            assert list(finished) == [os.getpid()]


@pytest.mark.parametrize(("backend", "stays"), [("threading", True), ("loky", False)])
def test_folds_go_to_a_users_backend(backend, stays):
    with parallel_config(backend, n_jobs=2), Pool(2) as pool:
        results = pool.add([os.getpid])
        pool.start()
        assert (list(results) == [os.getpid()]) == stays


def test_a_pool_gives_each_lot_its_own_results_whichever_is_asked_first():
    with Pool(2) as pool:
        first, second = (pool.add([partial(abs, -number) for number in own]) for own in (range(9), range(9, 12)))
        pool.start()
        assert (list(second), list(first)) == ([9, 10, 11], list(range(9)))


def test_results_that_nobody_asks_for_do_not_cost_the_workers():
    with started([os.getpid] * 2, workers=2) as finished:
        worker = next(finished)
    assert psutil.pid_exists(worker)


def test_workers_follow_this_process_to_another_folder(tmp_path, monkeypatch):
    for folder in (Path.cwd(), tmp_path):
        monkeypatch.chdir(folder)
        with started([Path.cwd], workers=2) as finished:
            assert list(finished) == [Path.cwd()]


def test_idle_workers_are_in_no_folder_of_the_users(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with started([os.getpid] * 4, workers=2) as finished:
        workers = set(finished)
    assert {Path(psutil.Process(worker).cwd()) for worker in workers} == {Path(sys.prefix).resolve()}


@pytest.mark.skipif(os.name == "nt", reason="Signals a process group")
def test_starting_workers_heed_neither_ctrl_c_nor_the_users_modules(tmp_path):
    (tmp_path / "random.py").write_text("raise SystemExit('A file of the lab was run.')")
    code = """
import os, signal
from sketchgaze.analysis.workers import started
signal.signal(signal.SIGINT, lambda *_: print("interrupted"))
with started([int] * 2, workers=2) as finished:
    os.killpg(0, signal.SIGINT)
    print(list(finished), "PYTHONSAFEPATH" in os.environ)
"""
    done = subprocess.run(
        [sys.executable, "-P", "-c", code], cwd=tmp_path, capture_output=True, text=True, start_new_session=True
    )
    assert (done.stdout, done.stderr) == ("interrupted\n[0, 0] False\n", "")


def test_a_jobs_error_arrives_as_it_was_raised_and_later_jobs_run():
    with pytest.raises(ValueError, match="one"), Pool(2) as pool:
        failing = pool.enter_context(started([partial(int, "one")], workers=2))
        others = pool.add([int] * 3)
        pool.start()
        assert list(others) == [0] * 3
        next(failing)
    with started([partial(signal.getsignal, signal.SIGINT)], workers=2) as finished:
        assert list(finished) == [signal.SIG_IGN]


def test_one_thread_reaches_a_library_that_was_loaded_after_its_first_use():
    code = """
from threadpoolctl import threadpool_info, threadpool_limits
from sketchgaze.analysis.workers import one_thread
with one_thread():
    import scipy.linalg
with threadpool_limits(2), one_thread():
    assert {one["num_threads"] for one in threadpool_info()} == {1}
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_many_cores_do_not_start_as_many_processes(monkeypatch):
    monkeypatch.setattr("sketchgaze.analysis.workers.cpu_count", lambda: 128)
    assert (workers_for(100), workers_for(50_000)) == (1, 4)
    assert (workers_for(5000, with_models=False), workers_for(50_000, with_models=False)) == (1, 4)


def test_the_smallest_study_uses_workers_that_were_started_early(monkeypatch):
    monkeypatch.setattr("sketchgaze.analysis.workers.cpu_count", lambda: 2)
    with importing_early():
        assert workers_for(1) == 2 and gc.isenabled()
    assert workers_for(1) == 1


def test_an_error_here_drops_the_jobs_without_a_warning():
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        with pytest.raises(KeyError), Pool(2) as pool:
            first, _ = (pool.add([os.getpid, *[partial(time.sleep, 3600)] * 9]) for _ in range(2))
            pool.start()
            raise KeyError(next(first))
    assert not heard
