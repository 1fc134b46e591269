"""Prints what soft_clustering.cpp, logistic.cpp and the ADMM tests expect. Needs scikit-learn and scikit-fuzzy."""

import numpy as np
import skfuzzy
from scipy.optimize import linprog
from sklearn.cluster import KMeans
from sklearn.linear_model import ElasticNet, LinearRegression, LogisticRegression, QuantileRegressor
from sklearn.metrics import hinge_loss, log_loss
from sklearn.mixture import GaussianMixture
from sklearn.svm import SVC, LinearSVC

# The table of three_groups.hpp.
rows = np.arange(300)
group = rows % 3
x = np.stack([1.5 * (group == c) + (1 + 0.3 * group) * np.sin(0.37 * (c + 1) * rows**2 + c) for c in range(3)], axis=1)
x[:, 1] += 0.5 * x[:, 0]


def show(name, *values):
    print(name, ", ".join(f"{value:.13g}" for value in np.concatenate([np.ravel(part) for part in values])))


clusters = KMeans(3, init=x[:3], tol=0).fit(x)
cells = [x[clusters.labels_ == j] for j in range(3)]
for kind in ("diag", "full"):
    covariances = [np.cov(cell.T, bias=True) + 1e-6 * np.eye(3) for cell in cells]
    mixture = GaussianMixture(
        3,
        covariance_type=kind,
        tol=0,
        max_iter=25,
        weights_init=[len(cell) / 300 for cell in cells],
        means_init=clusters.cluster_centers_,
        precisions_init=np.array([1 / np.diag(c) if kind == "diag" else np.linalg.inv(c) for c in covariances]),
    ).fit(x)
    show(kind, mixture.score(x), mixture.weights_, mixture.means_[2], mixture.covariances_[2])
    show("shares", mixture.predict_proba(x)[-1])

for fuzziness in (2, 1.5):
    nearness = (((x[None] - x[:3, None]) ** 2).sum(axis=2) + 1e-100) ** (-1 / (fuzziness - 1))
    centers, shares, *_ = skfuzzy.cmeans(x.T, 3, fuzziness, 1e-13, 10000, init=nearness / nearness.sum(axis=0))
    objective = (shares**fuzziness * ((x[None] - centers[:, None]) ** 2).sum(axis=2)).sum()
    show(f"fuzzy {fuzziness}", objective, centers[2], shares[:, -1])

for labels in (group == 1, group):
    model = LogisticRegression(C=1 / (0.01 * 300), solver="newton-cg", tol=1e-13).fit(x, labels)
    objective = log_loss(labels, model.predict_proba(x)) + 0.005 * (model.coef_**2).sum()
    show("logistic", objective, model.score(x, labels), model.coef_, model.predict_proba(x)[-1])

targets = x @ [2, -1, 0] + np.cos(rows)
for l1, l2 in ((0.3, 0), (0.1, 0.2)):
    model = ElasticNet(alpha=l1 + l2, l1_ratio=l1 / (l1 + l2), tol=1e-15, max_iter=100000).fit(x, targets)
    penalty = l1 * abs(model.coef_).sum() + l2 * (model.coef_**2).sum() / 2
    show("elastic net", ((model.predict(x) - targets) ** 2).mean() / 2 + penalty, model.coef_, model.intercept_)

model = SVC(C=1 / (0.01 * 300), kernel="linear", tol=1e-12).fit(x, group == 1)
show("svm", hinge_loss(group == 1, model.decision_function(x)) + 0.005 * (model.coef_**2).sum(), model.coef_)

options = {"C": 1 / (0.01 * 300), "fit_intercept": False, "dual": False, "tol": 1e-14}
model = LinearSVC(**options).fit(x, group == 1)
shortfalls = np.maximum(1 - np.where(group == 1, 1, -1) * model.decision_function(x), 0)
show("squared hinge", (shortfalls**2).mean() + 0.005 * (model.coef_**2).sum(), model.coef_)
show("one versus rest", LinearSVC(class_weight={0: 3}, **options).fit(x, group).coef_)

# The hinge without l2 is a linear programme, in both signs of the coefficients and intercept, and the rows' losses.
signed = np.where(group == 1, 1, -1)[:, None] * np.c_[x, np.ones(300)]
for l1, intercept in ((0, 1), (0.08, 1), (0.08, 0)):
    margins = signed * [1, 1, 1, intercept]
    costs = np.r_[2 * [l1, l1, l1, 0], np.full(300, 1 / 300)]
    best = linprog(costs, -np.c_[margins, -margins, np.eye(300)], -np.ones(300))
    show("hinge with l1", best.fun, best.x[:3] - best.x[4:7])

model = QuantileRegressor(quantile=0.5, alpha=0).fit(x, targets)
show("median", abs(model.predict(x) - targets).mean())
model = LinearRegression(positive=True).fit(x, targets)
show("not negative", model.coef_, model.intercept_)
