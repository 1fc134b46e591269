"""The data and the estimators that the tests share."""

import metamr
import numpy as np

_random = np.random.default_rng(0)
GROUP = np.arange(240) % 3
X = np.abs(_random.normal(size=(240, 6)) + 2.5 * np.eye(3, 6)[GROUP]) * [1, 2, 1, 0.5, 3, 1]
X[_random.random(X.shape) < 0.2] = 0
TARGET = X @ [1, -2, 0, 0, 0.5, 3] + 4 + _random.normal(size=240)
WEIGHTS = _random.uniform(0.2, 3, 240)
BLOBS = _random.normal(size=(240, 4)) + 4 * np.eye(3, 4)[GROUP]


def cases(**shared):
    """One estimator of each kind, with its features and targets."""
    seeded = {"random_state": 1, **shared}
    return [
        (metamr.LinearRegression(**shared), X, TARGET),
        (metamr.Ridge(20, **shared), X, TARGET),
        (metamr.Lasso(0.2, **shared), X, TARGET),
        (metamr.ElasticNet(0.2, **shared), X, TARGET),
        (metamr.LogisticRegression(class_weight="balanced", **shared), X, GROUP),
        (metamr.LinearSVC(class_weight={0: 2}, **shared), X, GROUP),
        (metamr.KMeans(3, **seeded), BLOBS, None),
        (metamr.FuzzyCMeans(3, **seeded), BLOBS, None),
        (metamr.GaussianMixture(3, **seeded), BLOBS, None),
        (metamr.PCA(3, **shared), X, None),
        (metamr.NMF(2, **seeded), X, None),
        (metamr.CnnClassifier("dense", epochs=5, batch_size=240, learning_rate=0.1, **seeded), BLOBS, GROUP),
    ]


def name_of(case):
    return type(case[0]).__name__


def output_of(estimator, x):
    """The finest result that it gives for each row."""
    names = ("predict_proba", "decision_function", "transform", "predict")
    return next(getattr(estimator, name) for name in names if hasattr(estimator, name))(x)
