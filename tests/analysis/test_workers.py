import os
import time
import warnings
from functools import partial

import pytest
from joblib import parallel_config

from sketchgaze.analysis.workers import started, workers_for


def test_jobs_leave_this_process_only_when_asked_and_not_under_a_users_backend():
    with started([os.getpid], workers=2) as finished:
        assert list(finished) != [os.getpid()]
    with started([os.getpid], workers=1) as finished:
        assert list(finished) == [os.getpid()]
    with parallel_config("loky", n_jobs=2), started([os.getpid], workers=2) as finished:
        assert list(finished) == [os.getpid()]


def test_many_cores_do_not_start_as_many_processes(monkeypatch):
    monkeypatch.setattr("sketchgaze.analysis.workers.cpu_count", lambda: 128)
    assert (workers_for(100), workers_for(50_000)) == (1, 4)


def test_an_error_here_drops_the_jobs_without_a_warning():
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        with pytest.raises(KeyError), started([os.getpid, partial(time.sleep, 3600)], workers=2) as finished:
            raise KeyError(next(finished))
    assert not heard
