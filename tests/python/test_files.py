"""Model files, which the module and the command share."""

import os
import subprocess

import metamr
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import GROUP, TARGET, X, cases, name_of, output_of

COMMAND = os.environ.get("METAMR_COMMAND")
needs_command = pytest.mark.skipif(not COMMAND, reason="METAMR_COMMAND does not name the command")
FRAME = pd.DataFrame(X, columns=list("abcdef"))
NAMES = np.array(["ant", "bee", "cat"])[GROUP]


def run(*arguments):
    subprocess.run([COMMAND, *map(str, arguments), "--device", "cpu"], check=True, stdout=subprocess.DEVNULL)


def predicted_by_command(model, frame, folder):
    frame.to_csv(folder / "rows.csv", index=False)
    run("predict", model, folder / "rows.csv", "--out", folder / "out.csv")
    return pd.read_csv(folder / "out.csv", header=None).to_numpy().squeeze()


def assert_same_predictions(estimator, frame, expected):
    found = estimator.predict(frame) if hasattr(estimator, "predict") else estimator.transform(frame)
    if found.dtype.kind == "f":
        assert_allclose(found, expected, rtol=1e-5, atol=1e-5)
    else:
        assert_array_equal(found, expected)


@pytest.mark.parametrize("case", cases(), ids=name_of)
def test_save_and_load(case, tmp_path):
    estimator, x, y = case
    estimator.fit(x, y).save(tmp_path / "model")
    assert_array_equal(output_of(metamr.load(tmp_path / "model"), x), output_of(estimator, x))


@pytest.mark.parametrize("labels", [NAMES, GROUP * 7 - 3, GROUP == 1, np.array(["01", "1", "2"])[GROUP]])
@pytest.mark.parametrize("kind", [metamr.LogisticRegression, metamr.LinearSVC])
def test_labels_keep_their_type(kind, labels, tmp_path):
    classifier = kind().fit(X, labels)
    classifier.save(str(tmp_path / "model"))
    loaded = metamr.load(str(tmp_path / "model"))
    assert type(loaded) is kind
    assert_array_equal(loaded.predict(X), classifier.predict(X), strict=True)


def test_bad_files(tmp_path):
    with pytest.raises(FileNotFoundError):
        metamr.load(tmp_path / "model")
    ridge = metamr.Ridge().fit(X, TARGET)
    with pytest.raises(OSError, match="missing"):
        ridge.save(tmp_path / "missing" / "model")
    ridge.save(tmp_path / "model")
    (tmp_path / "model").write_bytes((tmp_path / "model").read_bytes()[:-3])
    with pytest.raises(ValueError, match="model"):
        metamr.load(tmp_path / "model")
    with pytest.raises(ValueError, match="whiten"):
        metamr.PCA(whiten=True).fit(X).save(tmp_path / "model")


@needs_command
@pytest.mark.parametrize(
    ("arguments", "target"),
    [
        ("linreg", TARGET),
        ("linreg --one-hot", NAMES),
        ("linreg --one-hot", NAMES == "bee"),
        ("logreg --l2 0.1", NAMES),
        ("admm --l1 0.1", TARGET),
        ("admm --loss hinge --l2 0.1", np.where(GROUP == 1, "yes", "no")),
        ("gmm -k 3", None),
        ("nmf -k 2 --l1 0.01 --l2 0.02", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_commands_models_load(arguments, target, tmp_path):
    (FRAME if target is None else FRAME.assign(target=target)).to_csv(tmp_path / "training.csv", index=False)
    job, *options = arguments.split()
    run(job, tmp_path / "training.csv", *options, "--out", tmp_path / "model")
    expected = predicted_by_command(tmp_path / "model", FRAME, tmp_path)
    assert_same_predictions(metamr.load(tmp_path / "model"), FRAME, expected)


@needs_command
@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (metamr.Lasso(0.1), TARGET),
        (metamr.LogisticRegression(), NAMES),
        (metamr.LinearSVC(), NAMES),
        (metamr.LinearSVC(loss="hinge"), np.where(GROUP == 1, "yes", "no")),
        (metamr.KMeans(3), None),
        (metamr.PCA(2), None),
        (metamr.CnnClassifier(), NAMES),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_command_reads_our_models(estimator, y, tmp_path):
    estimator.fit(FRAME, y).save(tmp_path / "model")
    assert_same_predictions(estimator, FRAME, predicted_by_command(tmp_path / "model", FRAME, tmp_path))
