"""Fits under mpiexec, on two ranks or more."""

import copy
import os
import pickle
import signal
import threading

import metamr
import numpy as np
import pytest
from mpi4py import MPI
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from support import BLOBS, GROUP, TARGET, WEIGHTS, X, cases, name_of, output_of

WORLD = MPI.COMM_WORLD
IS_LAST = WORLD.rank == WORLD.size - 1


def mine(array):
    """Uneven shards, in rank order."""
    ends = [len(X) * rank**2 // WORLD.size**2 for rank in (WORLD.rank, WORLD.rank + 1)]
    return None if array is None else array[slice(*ends)]


def test_there_are_several_ranks():
    assert WORLD.size > 1


@pytest.mark.parametrize("case", cases(comm=WORLD), ids=name_of)
def test_shards_give_the_fit_of_all_rows(case):
    estimator, x, y = case
    alone = clone(estimator).set_params(comm=None).fit(x, y)
    estimator.fit(mine(x), mine(y))
    assert_allclose(output_of(estimator, x), output_of(alone, x), atol=1e-3)
    if hasattr(estimator, "score"):
        assert estimator.score(mine(x), mine(y)) == pytest.approx(alone.score(x, y), rel=1e-5)


@pytest.mark.parametrize("sync", ["bsp", "fsp", "async"])
def test_an_unseeded_fit_is_the_same_on_all_ranks(sync):
    fuzzy = metamr.FuzzyCMeans(3, comm=WORLD, sync=sync).fit(mine(BLOBS))
    assert_array_equal(fuzzy.cluster_centers_, WORLD.bcast(fuzzy.cluster_centers_))
    assert_array_equal(fuzzy.labels_, fuzzy.predict(mine(BLOBS)))
    assert fuzzy.objective_ == pytest.approx(metamr.FuzzyCMeans(3).fit(BLOBS).objective_, rel=1e-6)


@pytest.mark.parametrize("classes", [["a", "bb", "ccc"], [0.0, 1.0, 2.0], [3, 1, 10**6]])
def test_a_rank_may_lack_classes_or_rows(classes):
    order = np.argsort(GROUP)
    x, y, weights = X[order], np.array(classes)[GROUP[order]], WEIGHTS[order]
    expected = metamr.LogisticRegression().fit(x, y, weights).coef_
    classifier = metamr.LogisticRegression(comm=WORLD)
    assert_allclose(classifier.fit(mine(x), mine(y), mine(weights)).coef_, expected, atol=1e-4)
    shard = (sparse.csr_array(x), y, weights) if IS_LAST else (np.empty((0, 6), np.float32), [])
    assert_allclose(classifier.fit(*shard).coef_, expected, atol=1e-4)
    assert classifier.score(*shard) > 0.5
    assert classifier.predict(shard[0]).shape == (len(shard[1]),)


@pytest.mark.parametrize(
    ("x", "y", "text"),
    [
        (X, TARGET[1:], "inconsistent numbers"),
        (X[:, 1:], TARGET, "differ"),
        (X.astype(np.float32), TARGET, "differ"),
        (np.where(X > 5, np.inf, X), TARGET, "finite"),
    ],
    ids=["lengths", "columns", "types", "values"],
)
def test_one_ranks_mistake_is_an_error_on_all(x, y, text):
    with pytest.raises(ValueError, match=text):
        metamr.Ridge(comm=WORLD).fit(*((x, y) if IS_LAST else (X, TARGET)))


@pytest.mark.parametrize("variable", ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"])
def test_another_mpis_launcher_is_an_error(monkeypatch, variable):
    monkeypatch.setenv(variable, "64")
    monkeypatch.setattr(MPI, "COMM_WORLD", MPI.COMM_SELF)
    with pytest.raises(RuntimeError, match="64 processes were started, but each sees only itself"):
        metamr.Ridge(comm=MPI.COMM_SELF).fit(X, TARGET)


def test_ctrl_c_on_one_rank_stops_all():
    with pytest.raises(KeyboardInterrupt):
        if IS_LAST:
            threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
        metamr.CnnClassifier(epochs=10**9, comm=WORLD).fit(mine(X), mine(GROUP))
    WORLD.Barrier()


def test_copies_share_the_communicator_and_pickles_drop_it():
    alone = WORLD.Split(WORLD.rank)
    ridge = metamr.Ridge(comm=alone)
    assert clone(ridge).comm is alone
    assert copy.deepcopy(ridge).comm is alone
    with pytest.raises(TypeError, match="pickled"):
        pickle.dumps(ridge)
    loaded = pickle.loads(pickle.dumps(ridge.fit(mine(X), mine(TARGET))))
    assert loaded.comm is None
    assert_allclose(loaded.coef_, metamr.Ridge().fit(mine(X), mine(TARGET)).coef_)
    alone.Free()
