"""Times the cases of sweep.cpp in scikit-learn, or in eager PyTorch on a GPU, and prints `name,figure` lines.

    python3 sweep.py sklearn|torch results.csv

The results name the cases, and the rounds that each gets. A fit gives a call that works out its objective, untimed.
"""

import csv
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from kmeans import blob_numbers, blobs
from timing import median_us

L1, L2 = 1e-2, 1e-4
UNITS, BATCH, RATE = 64, 1024, 0.002
CENTRE_CELLS = 128 * 1024
Objective = Callable[[], Any]


class Case(NamedTuple):
    name: str
    job: str
    kind: str
    x: Any
    y: Any
    k: int
    rounds: int


def cases(xp: Any, results: Path, level: str) -> Iterator[Case]:
    """With the rows and targets that sweep.cpp draws."""
    figures = dict(csv.reader(results.read_text().splitlines()))
    pattern = rf"{level}/sweep/((\w+)/(\w+)/f(\d+)/(\d+)x(\d+)/(\d+))"
    names = [found for name in figures if (found := re.fullmatch(pattern, name))]
    pool = blobs(xp, CENTRE_CELLS + max(int(name[5]) * int(name[6]) for name in names), 1, 1, spread=0)
    for name in names:
        job, kind, dtype = name[2], name[3], getattr(xp, f"float{name[4]}")
        rows, d, k = map(int, name.groups()[4:])
        row = xp.arange(rows)
        source = row % 500 if kind == "duplicates" else row
        blob = row * k // rows if kind == "sorted" else blob_numbers(xp, source, k)
        centres = xp.asarray(pool[: k * d].reshape(k, d) * (kind != "noise"), dtype=dtype)
        noise = pool[CENTRE_CELLS : CENTRE_CELLS + rows * d].reshape(rows, d)
        other = xp.flip(noise, (0, 1))
        x = centres[blob] + (noise / other if kind == "heavy" else noise)[source] + (1e4 if kind == "far" else 0)
        if kind == "apart":
            x[1::2] += 3e3
        if kind == "sparse":
            x *= other >= 1.25
        y = xp.where(row % 4 == 0, row // 4 % k, blob)
        y = y if job in ("logreg", "cnn") else xp.asarray(y, dtype=dtype)
        rounds = max(round(float(figures[f"{name[0]}/rounds"])), 1)
        yield Case(name[1], job, kind, abs(x) if job == "nmf" else x, y, k, rounds)


def fcm(case: Case) -> Objective:
    """scikit-learn has none, so this serves NumPy too."""
    x = case.x - case.x.mean(0)
    norms, centres = (x * x).sum(1)[:, None], x[: case.k]

    def nearness() -> Any:
        return 1 / (x @ (-2 * centres).T + (centres * centres).sum(1) + norms).clip(1e-12)

    for _ in range(case.rounds):
        shares = nearness()
        shares /= shares.sum(1)[:, None]
        shares *= shares
        centres = shares.T @ x / shares.sum(0)[:, None]
    return lambda: (1 / nearness().sum(1)).sum()


def linear_objective(case: Case, w: Any) -> Any:
    errors = case.x @ w - case.y
    penalty = L1 * abs(w).sum() if case.job == "admm" else L2 / 2 * (w * w).sum()
    return ((errors - errors.mean()) ** 2).mean() / 2 + penalty


def pca_objective(x: Any, components: Any) -> Any:
    """scikit-learn's own figure is wrong for floats far from the origin."""
    rows = (x.toarray() if hasattr(x, "toarray") else x).astype(float)
    return rows.var(0).sum() / (rows @ components.T).var(0).sum()


def fit_sklearn(case: Case) -> Objective:
    import numpy as np
    from sklearn import cluster, decomposition, linear_model, metrics, mixture, neural_network, svm

    _, job, kind, x, y, k, rounds = case
    rows, d = x.shape
    if job == "fcm":
        return fcm(case)
    if job == "kmeans":
        model = cluster.KMeans(k, init=x[:k], n_init=1, max_iter=rounds, tol=0).fit(x)
        return lambda: model.inertia_
    if job.endswith("gmm"):
        shape = "diag" if job == "gmm" else "full"
        model = mixture.GaussianMixture(k, covariance_type=shape, tol=1e-8, max_iter=rounds, random_state=0).fit(x)
        return lambda: np.exp(-model.score(x) / d)
    if job == "logreg":
        model = linear_model.LogisticRegression(C=1 / (L2 * rows), tol=0, max_iter=rounds).fit(x, y)
        return lambda: metrics.log_loss(y, model.predict_proba(x)) + L2 / 2 * (model.coef_**2).sum()
    if job == "nmf":
        model = decomposition.NMF(k, init="random", tol=0, max_iter=rounds, random_state=0).fit(x)
        return lambda: model.reconstruction_err_**2 / (2 * rows * d)
    if job == "cnn":
        model = neural_network.MLPClassifier((UNITS,), batch_size=BATCH, learning_rate_init=RATE, max_iter=1).fit(x, y)
        return lambda: model.loss_
    if job == "pca":
        model = decomposition.PCA(k, random_state=0).fit(x)
        return partial(pca_objective, x, model.components_)
    if job == "svm":
        model = svm.LinearSVC(loss="hinge", C=1 / (L2 * rows), random_state=0).fit(x, y)
        return lambda: metrics.hinge_loss(y, model.decision_function(x)) + L2 / 2 * (model.coef_**2).sum()
    if job == "admm":
        model = linear_model.Lasso(L1, precompute=kind != "sparse", max_iter=rounds).fit(x, y)
    else:
        model = linear_model.Ridge(L2 * rows, max_iter=rounds).fit(x, y)
    return partial(linear_objective, case, model.coef_)


def lloyd(x: Any, centres: Any, rounds: int) -> tuple[Any, Any]:
    """The centres, and the rows' labels. Atomic sums would queue for few clusters, so a product serves."""
    numbers = x.new_ones(len(centres)).cumsum(0).long() - 1
    for done in range(rounds + 1):
        labels = (centres * centres).sum(1).addmm(x, centres.T, alpha=-2).argmin(1)
        if done < rounds:
            members = (labels[:, None] == numbers).to(x.dtype)
            centres = members.T @ x / members.sum(0).clip(1)[:, None]
    return centres, labels


def torch_kmeans(case: Case) -> Objective:
    x = case.x - case.x.mean(0)
    centres, labels = lloyd(x, x[: case.k], case.rounds)
    return lambda: (x - centres[labels]).square().sum()


def torch_gmm(case: Case) -> Objective:
    """It starts from ten rounds of k-means."""
    import torch

    x = case.x - case.x.mean(0)
    both = torch.cat([x, x * x], 1)
    labels = lloyd(x, x[torch.randint(len(x), (case.k,))], 10)[1]
    shares = (labels[:, None] == torch.arange(case.k)).to(x.dtype)
    for _ in range(case.rounds + 1):
        mass = shares.sum(0) + 1e-12
        means, squares = (shares.T @ both / mass[:, None]).chunk(2, 1)
        variances = (squares - means * means).clip(0) + 1e-6
        bias = (mass / len(x)).log() - (means * means / variances + (2 * torch.pi * variances).log()).sum(1) / 2
        scores = bias.addmm(both, torch.cat([means / variances, -0.5 / variances], 1).T)
        shares = scores.softmax(1)
    return lambda: (-scores.logsumexp(1).mean() / x.shape[1]).exp()


def torch_full_gmm(case: Case) -> Objective:
    """It starts as the diagonal one does, and takes all components in one batch."""
    import torch

    x = case.x - case.x.mean(0)
    d = x.shape[1]
    labels = lloyd(x, x[torch.randint(len(x), (case.k,))], 10)[1]
    shares, unit = (torch.arange(case.k)[:, None] == labels).to(x.dtype), torch.eye(d, dtype=x.dtype)
    for _ in range(case.rounds + 1):
        mass = shares.sum(1) + 1e-12
        offsets = x - (shares @ x / mass[:, None])[:, None]
        covariances = (shares[:, :, None] * offsets).mT @ offsets / mass[:, None, None] + 1e-6 * unit
        roots = torch.linalg.cholesky_ex(covariances)[0]
        whitened = offsets @ torch.linalg.solve_triangular(roots, unit, upper=False).mT
        peaks = (mass / len(x)).log() - ((2 * torch.pi) ** 0.5 * roots.diagonal(0, 1, 2)).log().sum(1)
        scores = peaks[:, None] - whitened.square_().sum(2) / 2
        shares = scores.softmax(0)
    return lambda: (-scores.logsumexp(0).mean() / d).exp()


def torch_logreg(case: Case) -> Objective:
    """A round is the loss, its gradient and a plain step, which is less work than one of L-BFGS."""
    import torch

    x = case.x - case.x.mean(0)
    targets = (case.y[:, None] == torch.arange(case.k)).to(x.dtype)
    w, bias, rate = x.new_zeros(x.shape[1], case.k), x.new_zeros(case.k), 1 / (1 + x.square().mean())
    for _ in range(case.rounds):
        logs = bias.addmm(x, w).log_softmax(1)
        loss = L2 / 2 * w.square().sum() - logs.gather(1, case.y[:, None]).mean()
        errors = logs.exp_().sub_(targets)
        w -= rate * w.addmm(x.T, errors, beta=L2, alpha=1 / len(x))
        bias -= errors.mean(0)
    return lambda: loss


def covariance(case: Case) -> tuple[Any, Any]:
    """Of the columns with each other, and with the target."""
    x = case.x - case.x.mean(0)
    return x.T @ x / len(x), case.y @ x / len(x)


def torch_linreg(case: Case) -> Objective:
    import torch

    gram, moments = covariance(case)
    gram.diagonal().add_(L2)
    return partial(linear_objective, case, torch.linalg.solve_ex(gram, moments)[0])


def torch_admm(case: Case) -> Objective:
    import torch

    gram, moments = covariance(case)
    rho = gram.diagonal() / 4
    inverse, w, dual = torch.linalg.inv_ex(gram + rho.diag())[0], 0 * moments, 0 * moments
    for _ in range(case.rounds):
        proposal = inverse @ (moments + rho * (w - dual)) + dual
        dual = proposal.clamp(-L1 / rho, L1 / rho)
        w = proposal - dual
    return partial(linear_objective, case, w)


def torch_svm(case: Case) -> Objective:
    """A round is a step of iteratively reweighted least squares: one weighted Gram matrix and one solve, as ours."""
    import torch

    x = torch.cat([case.x - case.x.mean(0), case.x.new_ones(len(case.x), 1)], 1) * (2 * case.y[:, None] - 1)
    w, penalty = x.new_zeros(x.shape[1]), x.new_full((x.shape[1],), L2)
    penalty[-1] = 0
    for _ in range(case.rounds):
        inverse = 1 / (1 - x @ w).abs().clip(1e-4)
        gram = (x * inverse[:, None]).T @ x / (2 * len(x)) + penalty.diag()
        w = torch.linalg.solve_ex(gram, (1 + inverse) @ x / (2 * len(x)))[0]
    return lambda: (1 - x @ w).clip(0).mean() + (penalty * w * w).sum() / 2


def torch_nmf(case: Case) -> Objective:
    x, k = case.x, case.k
    w, h = (x.new_empty(k, size).uniform_() * 2 * (x.mean() / k).sqrt() for size in x.shape)
    for _ in range(case.rounds):
        for factor, other, data in ((w, h, x.T), (h, w, x)):
            gram = other @ other.T
            scale = 1 / gram.diagonal().clip(1e-12)[:, None]
            gram, scores = gram * scale, other @ data * scale
            for j in range(k):
                factor[j].add_(scores[j].addmv(factor.T, gram[j], alpha=-1)).clamp_(min=0)
    return lambda: (x - w.T @ h).square().mean() / 2


def torch_pca(case: Case) -> Objective:
    import torch

    x = case.x - case.x.mean(0)
    variances = torch.linalg.eigh(x.T @ x / len(x))[0]
    return lambda: variances.sum() / variances[-case.k :].sum()


def torch_cnn(case: Case) -> Objective:
    """An epoch of a network with one hidden layer."""
    import torch
    from torch import nn

    x = (case.x - case.x.mean()) / case.x.std()
    network = nn.Sequential(nn.Linear(x.shape[1], UNITS), nn.ReLU(), nn.Linear(UNITS, case.k)).to(x.dtype)
    optimiser, total = torch.optim.Adam(network.parameters(), RATE, fused=True), x.new_zeros(())
    for batch in torch.randperm(len(x)).split(BATCH):
        loss = nn.functional.cross_entropy(network(x[batch]), case.y[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        total += loss.detach() * len(batch)
    return lambda: total / len(x)


def print_figures(name: str, fit: Callable[[], Objective], wait: Callable[[], None]) -> None:
    """Timed as in sweep.cpp, but a call of over 10 s has no need of a warm-up."""
    fits: list[Objective] = []
    try:
        first = median_us(lambda: fits.append(fit()), wait, 1, warm_ups=0)
        objective = float(fits.pop()())
    except (ValueError, RuntimeError) as error:
        print(f"The peer fails on {name}, so that is left out: {str(error)[:80]}", file=sys.stderr)
        return
    times = [first if first > 1e7 else median_us(fit, wait, 1, warm_ups=0)]
    if times[0] <= 3e4:
        times += [median_us(fit, wait, 1, warm_ups=0) for _ in range(2)]
    print(f"sweep_peer/{name},{sorted(times)[len(times) // 2]}\nsweep_peer/{name}/objective,{objective}", flush=True)


def time_sklearn(results: Path) -> None:
    import numpy as np
    from scipy.sparse import csr_array

    warnings.simplefilter("ignore")
    for case in cases(np, results, "cpu"):
        is_sparse = case.kind == "sparse" and case.job not in ("kmeans", "gmm", "full_gmm", "fcm", "cnn")
        given = case._replace(x=csr_array(case.x)) if is_sparse else case
        print_figures(case.name, partial(fit_sklearn, given), lambda: None)


def time_torch(results: Path) -> None:
    import torch

    clusterings = (torch_kmeans, torch_gmm, torch_full_gmm, fcm)
    fits = (*clusterings, torch_logreg, torch_linreg, torch_admm, torch_svm, torch_nmf, torch_pca, torch_cnn)
    by_job = {fit.__name__.removeprefix("torch_"): fit for fit in fits}
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.set_default_device("cuda")
    torch.manual_seed(0)
    for case in cases(torch, results, "gpu"):
        print_figures(case.name, partial(by_job[case.job], case), torch.cuda.synchronize)


if __name__ == "__main__":
    {"sklearn": time_sklearn, "torch": time_torch}[sys.argv[1]](Path(sys.argv[2]))
