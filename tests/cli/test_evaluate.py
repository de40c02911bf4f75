import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import maxsep_gpu as ms
from maxsep_gpu._files import rows

from ..libraries import need
from .data import NAMES, SEEN, S, X, Y, ranked


def test_named_classes_from_fit_to_evaluation(maxsep):
    assert "7 seen and 2 unseen" in maxsep("fit data.npz:x data.npz:names --signatures classes.csv -o model.npz")
    model = ms.ESZSL(S).fit(X[SEEN], Y[SEEN])
    maxsep("score X.npy --model model.npz --classes 'dog, wild' --classes café,ibis -o out.csv")
    assert ranked("out.csv")[1] == NAMES[model.predict(X, classes=[3, 2, 8])].tolist()

    measures = json.loads(maxsep("evaluate X.npy data.npz:all --model model.npz --json"))
    expected = ms.metrics.gzsl(model.decision_function(X), Y, range(7))._asdict()
    expected["zsl"] = ms.metrics.per_class_accuracy(Y[~SEEN], model.predict(X[~SEEN], classes=[7, 8]))
    assert measures == pytest.approx(expected | dict.fromkeys(("accuracy", "per_class_accuracy"), model.score(X, Y)))
    assert f"{expected['harmonic']:.2%}" in maxsep("evaluate X.npy data.npz:all --model model.npz")


def test_a_table_with_its_labels(maxsep):
    model = ms.ESZSL().fit(X[:30], NAMES[Y[:30]])
    ms.save(model, "model.npz")
    measures = json.loads(maxsep("evaluate table.csv --label animal --model model.npz --json"))
    per_class = ms.metrics.per_class_accuracy(NAMES[Y], model.predict(X))
    assert measures == pytest.approx({"accuracy": model.score(X, NAMES[Y]), "per_class_accuracy": per_class})
    assert "labels from column 'animal'; not used: ticket" in maxsep.said


@pytest.fixture
def xlsa17(data_folder, tmp_path, monkeypatch):
    """The real splits of AWA2, with features made from its attributes."""
    io = need("scipy.io")
    monkeypatch.chdir(tmp_path)
    splits, rng = io.loadmat(shutil.copy(data_folder / "xlsa17/AWA2/att_splits.mat", ".")), np.random.default_rng(0)
    y = np.zeros(37_322, np.uint8)
    for name, classes in {"train_loc": (0, 27), "val_loc": (27, 40), "test_unseen_loc": (40, 50)}.items():
        y[splits[name].ravel() - 1] = rng.integers(*classes, splits[name].size)
    features = rng.standard_normal((24, 85)) @ splits["att"][:, y] + 0.5 * rng.standard_normal((24, y.size))
    io.savemat("res101.mat", {"features": features, "labels": y[:, None] + 1})
    return ms.datasets.load_xlsa17(".")


def test_xlsa17_validation_holds_no_test_row(xlsa17):
    assert (xlsa17.X.shape, xlsa17.signatures.shape, xlsa17.class_names[0]) == ((37_322, 24), (50, 85), "antelope")
    np.testing.assert_array_equal(np.sort(np.concat([xlsa17.train, xlsa17.val])), np.sort(xlsa17.trainval))
    assert sorted(np.concat([xlsa17.trainval, xlsa17.test_seen, xlsa17.test_unseen])) == list(range(37_322))


def test_the_standard_protocol(maxsep, xlsa17, monkeypatch):
    need("matplotlib")
    monkeypatch.setattr(rows, "CHUNK_BYTES", 2**20)
    found, data = json.loads(maxsep("evaluate . --json --plot curve.png")), xlsa17
    model = ms.ESZSL(data.signatures, feature_ridge=found["feature_ridge"], attribute_ridge=found["attribute_ridge"])
    predicted = model.fit(data.X[data.trainval], data.y[data.trainval]).predict(data.X, classes=range(40, 50))
    assert found["zsl"] == ms.metrics.per_class_accuracy(data.y[data.test_unseen], predicted[data.test_unseen]) > 0.5
    assert found["calibrated"]["harmonic"] > found["harmonic"]
    assert Path("curve.png").read_bytes().startswith(b"\x89PNG")
