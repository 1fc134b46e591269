"""scikit-learn's own checks of an estimator, and its tools."""

import inspect
import pickle

import metamr
import numpy as np
import pytest
from sklearn import cluster, decomposition, linear_model, mixture, svm
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from support import GROUP, TARGET, X, cases, name_of, output_of

ESTIMATORS = [name for name in metamr.__all__ if name[0].isupper()]

SEEDED_BY_POSITION = {
    "check_sample_weight_equivalence_on_dense_data": "a seed draws other first centres from repeated rows than from "
    "weighted ones, as it does in scikit-learn's KMeans"
}
EXCEPTIONS = {"KMeans": SEEDED_BY_POSITION, "FuzzyCMeans": SEEDED_BY_POSITION}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_check_estimator(name):
    excepted = EXCEPTIONS.get(name, {})
    results = check_estimator(getattr(metamr, name)(), expected_failed_checks=excepted, on_fail=None)
    assert len(results) > 30
    failed = [f"{result['check_name']}: {result['exception']!r}" for result in results if result["status"] == "failed"]
    assert not failed, "\n".join(failed)
    assert {result["check_name"] for result in results if result["status"] == "xfail"} == set(excepted)


@pytest.mark.parametrize("name", sorted(set(ESTIMATORS) - {"FuzzyCMeans", "CnnClassifier"}))
def test_parameters_and_defaults_are_scikit_learns(name):
    theirs = next(getattr(m, name) for m in (cluster, decomposition, linear_model, mixture, svm) if hasattr(m, name))
    ours = inspect.signature(getattr(metamr, name)).parameters
    expected = inspect.signature(theirs).parameters
    assert set(ours) >= {*expected, "device", "comm", "sync"}
    for parameter in expected.values():
        assert ours[parameter.name].kind == parameter.kind
        if parameter.name not in ("tol", "max_iter", "solver") and parameter.default != "deprecated":
            assert ours[parameter.name].default == parameter.default


def test_search_over_a_pipeline():
    def search(factors, classifier):
        pipeline = make_pipeline(StandardScaler(), factors.PCA(), classifier.LogisticRegression(tol=1e-10))
        grid = {"pca__n_components": [1, 4], "logisticregression__C": [1e-3, 1]}
        return GridSearchCV(pipeline, grid, cv=3, scoring="neg_log_loss").fit(X, GROUP)

    ours, theirs = search(metamr, metamr), search(decomposition, linear_model)
    assert ours.best_params_ == theirs.best_params_
    np.testing.assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], rtol=1e-4)


@pytest.mark.parametrize("case", cases(), ids=name_of)
def test_pickle(case):
    estimator, x, y = case
    copy = pickle.loads(pickle.dumps(estimator.fit(x, y)))
    np.testing.assert_array_equal(output_of(copy, x), output_of(estimator, x))


@pytest.mark.parametrize(
    ("estimator", "text"),
    [
        (metamr.GaussianMixture(covariance_type="tied"), "covariance_type"),
        (metamr.LinearSVC(multi_class="crammer_singer"), "multi_class"),
        (metamr.LogisticRegression(l1_ratio=1), "two classes"),
        (metamr.LogisticRegression(C=0), "'C'"),
        (metamr.LogisticRegression(C=2, alpha=2), "not both"),
        (metamr.Lasso(positive=True), "positive"),
        (metamr.Lasso(warm_start=True), "warm_start"),
        (metamr.Lasso(sync="fsp"), "Fsp"),
        (metamr.Ridge([1, 2]), "alpha"),
        (metamr.NMF(beta_loss="kullback-leibler"), "beta_loss"),
        (metamr.NMF(sync="async"), "sync"),
        (metamr.PCA("mle"), "n_components"),
        (metamr.KMeans(device="tpu"), "device"),
        (metamr.KMeans(device="cuda:999"), "GPU"),
        (metamr.KMeans(2, init=[[0, 1]]), "shape"),
        (metamr.CnnClassifier("conv 3"), "layer"),
    ],
    ids=repr,
)
def test_a_value_that_we_lack_is_refused(estimator, text):
    with pytest.raises(ValueError, match=text):
        estimator.fit(X, GROUP)


def test_a_failed_fit_leaves_no_model():
    ridge = metamr.Ridge().fit(X, TARGET)
    with pytest.raises(ValueError, match="finite"):
        ridge.fit(np.where(X > 5, np.nan, X), TARGET)
    with pytest.raises(NotFittedError):
        ridge.predict(X)


def test_arrays_of_the_wrong_kind_are_named():
    with pytest.raises(ValueError, match="but the classes are like"):
        metamr.LogisticRegression().fit(X, GROUP).score(X, GROUP.astype(str))
    with pytest.raises(ValueError, match="PCA has 2 components"):
        metamr.PCA(2).fit(X).inverse_transform(X[:, :3])


def test_the_round_limit_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert metamr.LogisticRegression(max_iter=2).fit(X, GROUP).n_iter_ == [2]
