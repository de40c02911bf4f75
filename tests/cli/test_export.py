import pytest

import maxsep_gpu as ms

from ..libraries import need
from .data import X


@pytest.mark.parametrize("method", ["eszsl", "simplex"])
def test_onnxruntime_serves_the_model(maxsep, method):
    need("onnx")
    maxsep(f"fit table.csv --label animal --method {method} -o model.npz")
    assert "8 features" in maxsep("export model.npz -o model.onnx")
    (labels,) = need("onnxruntime").InferenceSession("model.onnx").run(["label"], {"X": X.astype("f4")})
    assert labels.tolist() == ms.load("model.npz").predict(X).tolist()
