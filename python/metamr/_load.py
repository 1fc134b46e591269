"""The command's model files, as estimators."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from . import _core
from ._classifiers import LinearSVC, LogisticRegression
from ._clustering import FuzzyCMeans, KMeans
from ._cnn import CnnClassifier
from ._decomposition import NMF, PCA
from ._estimator import Estimator
from ._mixture import GaussianMixture
from ._regressors import LinearRegression

_MODELS: tuple[type[_core.Model], ...] = (
    _core.LinearModel,
    _core.LogisticModel,
    _core.AdmmModel,
    _core.KMeansModel,
    _core.FuzzyModel,
    _core.MixtureModel,
    _core.PcaModel,
    _core.NmfModel,
    _core.CnnModel,
)


def _estimator_for(model: _core.Model) -> Estimator:
    """With the parameters that the model shows."""
    match model:
        case _core.LinearModel():
            return LinearSVC() if model.schema.classes else LinearRegression()
        case _core.AdmmModel(loss=_core.Loss.squared | _core.Loss.custom_regression):
            return LinearRegression()
        case _core.AdmmModel(loss=_core.Loss.logistic) | _core.LogisticModel():
            return LogisticRegression()
        case _core.AdmmModel():
            return LinearSVC(loss="hinge" if model.loss == _core.Loss.hinge else "squared_hinge")
        case _core.KMeansModel():
            return KMeans(len(model.centers) // model.columns)
        case _core.FuzzyModel():
            return FuzzyCMeans(len(model.centers) // model.columns, fuzziness=model.fuzziness)
        case _core.MixtureModel():
            return GaussianMixture(len(model.weights), covariance_type=model.covariance.name)
        case _core.PcaModel():
            return PCA(len(model.variances))
        case _core.NmfModel():
            alpha = model.l1 + model.l2
            return NMF(len(model.components) // model.columns, alpha_W=alpha, l1_ratio=model.l1 / (alpha or 1))
    assert isinstance(model, _core.CnnModel)
    return CnnClassifier(model.layers, image_shape=model.image_shape)


def load(path: str | os.PathLike[str]) -> Any:
    """A fitted estimator from a model file of the command or of `save`. It makes no collective call.

    A file holds a model and not how it was fitted, so any linear regression comes back as a LinearRegression.
    """
    with open(path, "rb"):  # for Python's own errors
        kind = _core.kind_of(path)
    model_type = next((candidate for candidate in _MODELS if candidate.kind == kind), None)
    if model_type is None:
        raise ValueError(f"{os.fspath(path)} holds no model, but a {kind}")
    model = model_type.load(path)
    estimator = _estimator_for(model)._finish(model)
    if model.schema.features:
        estimator.feature_names_in_ = np.array(model.schema.features, dtype=object)
    return estimator
