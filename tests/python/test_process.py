"""The module as a guest in a Python process: its threads, signals and MPI."""

import ctypes.util
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import metamr
import numpy as np
import pytest
from metamr import _core
from sklearn.exceptions import NotFittedError
from support import GROUP, TARGET, X


def test_ctrl_c_stops_a_fit_that_has_released_the_gil():
    endless = metamr.CnnClassifier(epochs=10**9)
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))  # runs only once the fit lets it
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        endless.fit(X, GROUP)
    assert time.monotonic() - start < 10
    with pytest.raises(NotFittedError):
        endless.predict(X)
    assert endless.set_params(epochs=3).fit(X, GROUP).n_iter_ == 3
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


def test_threads_fit_at_once():
    def fit(alpha):
        return metamr.Lasso(alpha).fit(X, TARGET).coef_

    alphas = np.linspace(0.1, 1, 8)
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(fit, alphas)), list(map(fit, alphas)))


def test_mpi_is_not_started():
    metamr.KMeans(2).fit(X)
    assert not _core.mpi_has_started()
    with pytest.raises(TypeError, match="mpi4py"):
        metamr.KMeans(comm="world").fit(X)


def test_another_mpi_is_an_error():
    other = "libmpich.so.12" if _core.built_for_open_mpi else "libmpi.so.40"
    if not ctypes.util.find_library("mpich" if _core.built_for_open_mpi else "open-pal"):
        pytest.skip("there is no second MPI")
    program = "from mpi4py import MPI; import metamr; metamr.KMeans(1, comm=MPI.COMM_WORLD).fit([[0.0]])"
    environment = os.environ | {"MPI4PY_LIBMPI": other, "MPI4PY_RC_INITIALIZE": "0"}
    result = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert result.returncode == 1
    assert "RuntimeError: mpi4py uses" in result.stderr
