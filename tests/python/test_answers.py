"""The same parameters give scikit-learn's answer, where that is solved tightly."""

import metamr
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn import cluster, decomposition, linear_model, mixture, svm
from support import BLOBS, GROUP, TARGET, WEIGHTS, X

pytestmark = pytest.mark.filterwarnings("error:.* has not converged after")
TIGHT = {"tol": 1e-12, "max_iter": 200_000}
weighted = pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])


def assert_same(ours, theirs, names, tolerance):
    for name in names.split():
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name)), name
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=tolerance, atol=tolerance, err_msg=name)


@weighted
@pytest.mark.parametrize("y", [TARGET, TARGET[:, None], np.c_[TARGET, GROUP]], ids=["flat", "column", "two"])
@pytest.mark.parametrize(
    ("name", "options", "tight"),
    [
        ("LinearRegression", {}, {}),
        ("Ridge", {"alpha": 30}, {}),
        ("Ridge", {"fit_intercept": False}, {}),
        ("Lasso", {"alpha": 0.3}, TIGHT),
        ("ElasticNet", {"alpha": 0.3, "l1_ratio": 0.2}, TIGHT),
    ],
)
def test_regressions(name, options, tight, y, weights):
    theirs = getattr(linear_model, name)(**options, **tight).fit(X, y, weights)
    for x in (X, sparse.csr_array(X)):
        ours = getattr(metamr, name)(**options).fit(x, y, weights)
        assert_same(ours, theirs, "coef_ intercept_", 1e-4)
        assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
        assert_allclose(ours.predict(x), theirs.predict(X), atol=1e-3, strict=True)
        assert ours.score(x, y, weights) == pytest.approx(theirs.score(X, y, weights), abs=1e-5)


@weighted
@pytest.mark.parametrize(
    ("y", "options"),
    [
        (GROUP, {"solver": "newton-cholesky"}),
        (np.array(["c", "a", "b"])[GROUP], {"C": 0.05, "class_weight": "balanced", "solver": "newton-cholesky"}),
        (GROUP == 1, {"C": np.inf, "solver": "newton-cholesky"}),
        (GROUP % 2 * 5 - 3, {"class_weight": {2: 4}, "fit_intercept": False, "solver": "newton-cholesky"}),
        (GROUP == 1, {"C": 0.05, "l1_ratio": 0.7, "solver": "saga"}),
        (GROUP == 1, {"C": 0.1, "solver": "liblinear", "intercept_scaling": 2}),
    ],
)
def test_logistic_regression(y, options, weights):
    theirs = linear_model.LogisticRegression(**options, **TIGHT).fit(X, y, weights)
    ours = metamr.LogisticRegression(**options).fit(X, y, weights)
    assert_same(ours, theirs, "coef_ intercept_", 1e-4)
    assert_array_equal(ours.classes_, theirs.classes_, strict=True)
    assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)
    assert ours.score(X, y, weights) == pytest.approx(theirs.score(X, y, weights))


def test_alpha_is_one_over_c():
    by_alpha, by_c = metamr.LogisticRegression(alpha=4).fit(X, GROUP), metamr.LogisticRegression(C=0.25).fit(X, GROUP)
    assert_array_equal(by_alpha.coef_, by_c.coef_)


@weighted
@pytest.mark.parametrize("y", [GROUP == 1, GROUP], ids=["two", "three"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"C": 0.03, "intercept_scaling": 3, "class_weight": {0: 4}},
        {"C": 0.03, "class_weight": "balanced", "fit_intercept": False},
        {"C": 0.03, "penalty": "l1"},
        {"C": 0.03, "loss": "hinge"},
    ],
)
def test_linear_svc(options, y, weights):
    theirs = svm.LinearSVC(**options, tol=1e-9, max_iter=200_000, random_state=0).fit(X, y, weights)
    for x in (X, sparse.csr_array(X)):
        ours = metamr.LinearSVC(**options).fit(x, y, weights)
        assert_allclose(ours.coef_, theirs.coef_, atol=3e-4)
        assert_allclose(ours.decision_function(x), theirs.decision_function(X), atol=3e-3, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(30, 300), (400, 3000)])
def test_wide_sparse_rows_get_the_shortest_exact_fit(shape, dtype):
    random = np.random.default_rng(7)
    shares = 1 / np.arange(1, shape[1] + 1)
    counts = random.multinomial(60, shares / shares.sum(), shape[0]).astype(dtype)
    y = counts @ random.normal(size=shape[1]).astype(dtype) + 5
    shortest = np.linalg.lstsq(counts - counts.mean(axis=0, dtype=float), y - y.mean(dtype=float), rcond=1e-10)[0]
    ours = metamr.LinearRegression().fit(sparse.csr_array(counts), y)
    assert np.linalg.norm(ours.coef_ - shortest) < 0.01 * np.linalg.norm(shortest)


def test_linear_svc_passes_over_a_class_without_weight():
    y = np.where(np.arange(len(GROUP)) < 2, 3, GROUP)
    ours = metamr.LinearSVC().fit(X, y, y != 3)
    assert_allclose(ours.coef_[:3], metamr.LinearSVC().fit(X[2:], y[2:]).coef_, atol=1e-4)
    assert_array_equal(ours.decision_function(X)[:, 3], -1)


def test_an_infinite_intercept_scaling_leaves_the_intercept_free():
    theirs = svm.SVC(C=0.03, kernel="linear", tol=1e-9).fit(X, GROUP == 1)
    ours = metamr.LinearSVC(C=0.03, loss="hinge", intercept_scaling=np.inf).fit(X, GROUP == 1)
    assert_same(ours, theirs, "coef_ intercept_", 3e-4)


@weighted
def test_kmeans(weights):
    theirs = cluster.KMeans(4, init=X[:4], tol=0).fit(X, sample_weight=weights)
    ours = metamr.KMeans(4, init=X[:4], tol=0).fit(X, sample_weight=weights)
    assert_same(ours, theirs, "cluster_centers_ labels_ inertia_", 1e-10)
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-6)
    assert ours.score(X[:50]) == pytest.approx(theirs.score(X[:50]))


@pytest.mark.parametrize("kind", ["full", "diag"])
def test_gaussian_mixture(kind):
    options = {"covariance_type": kind, "reg_covar": 0.05, "means_init": 4 * np.eye(3, 4), "random_state": 0}
    theirs = mixture.GaussianMixture(3, **options, **TIGHT).fit(BLOBS)
    ours = metamr.GaussianMixture(3, **options, tol=1e-13).fit(BLOBS)
    assert_same(
        ours, theirs, "weights_ means_ covariances_ precisions_ precisions_cholesky_ lower_bound_ converged_", 1e-5
    )
    for method in ("predict", "predict_proba", "score", "score_samples", "aic", "bic"):
        assert_allclose(getattr(ours, method)(BLOBS), getattr(theirs, method)(BLOBS), atol=1e-4, err_msg=method)
    drawn, components = ours.sample(6000)
    assert stats.ks_2samp(ours.score_samples(drawn), theirs.score_samples(theirs.sample(6000)[0])).pvalue > 0.001
    assert_allclose(drawn[components == 1].mean(axis=0), ours.means_[1], atol=0.1)


@pytest.mark.parametrize(
    "options", [{}, {"n_components": 1}, {"n_components": 0.8}, {"n_components": 3, "whiten": True}]
)
def test_pca(options):
    theirs = decomposition.PCA(**options).fit(X)
    for x in (X, sparse.csr_array(X)):
        ours = metamr.PCA(**options).fit(x)
        names = "components_ explained_variance_ explained_variance_ratio_ singular_values_ mean_ noise_variance_"
        assert_same(ours, theirs, names + " n_components_ n_samples_", 1e-6)
        scores = theirs.transform(X)
        assert_allclose(ours.transform(x), scores, atol=1e-6)
        assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"alpha_W": 0.02, "l1_ratio": 0.3}, {"alpha_W": 0.05, "alpha_H": 0.01}])
def test_nmf_ends_where_scikit_learn_stays(options):
    ours = metamr.NMF(2, **options, tol=1e-13, max_iter=20_000)
    w = ours.fit_transform(X)
    theirs = decomposition.NMF(2, init="custom", **options, tol=0, max_iter=50)
    assert_allclose(theirs.fit_transform(X, W=w.copy(), H=ours.components_.copy()), w, atol=1e-3)
    assert_same(ours, theirs, "components_ reconstruction_err_", 1e-3)
    assert_allclose(ours.transform(X), w, atol=1e-3)
    assert_allclose(ours.inverse_transform(w), w @ ours.components_, atol=1e-10)


def test_fuzzy_c_means_ends_at_a_fixed_point():
    fuzzy = metamr.FuzzyCMeans(3, fuzziness=1.5, random_state=0).fit(BLOBS)
    squares = cdist(BLOBS, fuzzy.cluster_centers_, "sqeuclidean")
    shares = squares**-2 / (squares**-2).sum(axis=1, keepdims=True)
    assert_allclose(fuzzy.predict_proba(BLOBS), shares, atol=1e-9)
    pulls = shares**1.5
    assert_allclose(fuzzy.cluster_centers_, pulls.T @ BLOBS / pulls.sum(axis=0)[:, None], atol=1e-4)
    assert fuzzy.objective_ == pytest.approx((pulls * squares).sum()) == -fuzzy.score(BLOBS)
    assert_array_equal(fuzzy.labels_, shares.argmax(axis=1))


def test_a_network_tells_bars_apart():
    random = np.random.default_rng(0)
    images = random.normal(0, 0.2, (200, 6, 8)).astype(np.float32)
    for image in images[::2]:
        image[random.integers(6)] += 1
    for image in images[1::2]:
        image[:, random.integers(8)] += 1
    labels = np.array(["lying", "upright"] * 100)
    network = metamr.CnnClassifier(
        "conv 8 3, relu, maxpool 2, dense", batch_size=16, learning_rate=0.02, random_state=0
    )
    assert network.fit(images[:150], labels[:150]).score(images[150:], labels[150:]) > 0.9
    assert network.image_shape_ == (6, 8, 1)
    assert network.loss_curve_[-1] < network.loss_curve_[0] / 2
    assert_array_equal(network.predict_proba(images.reshape(200, 48)), network.predict_proba(images))
    with pytest.raises(ValueError, match="height"):
        network.predict(images.swapaxes(1, 2))
