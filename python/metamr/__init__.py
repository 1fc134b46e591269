"""scikit-learn estimators that fit on CPUs, GPUs and MPI ranks. docs/python.md is the manual."""

from . import _core
from ._classifiers import LinearSVC, LogisticRegression
from ._clustering import FuzzyCMeans, KMeans
from ._cnn import CnnClassifier
from ._decomposition import NMF, PCA
from ._load import load
from ._mixture import GaussianMixture
from ._regressors import ElasticNet, Lasso, LinearRegression, Ridge

__all__ = [
    "NMF",
    "PCA",
    "CnnClassifier",
    "ElasticNet",
    "FuzzyCMeans",
    "GaussianMixture",
    "KMeans",
    "Lasso",
    "LinearRegression",
    "LinearSVC",
    "LogisticRegression",
    "Ridge",
    "gpus",
    "load",
]
__version__: str = _core.version


def gpus() -> list[str]:
    """Describes each GPU that this process can use."""
    return _core.gpus()
