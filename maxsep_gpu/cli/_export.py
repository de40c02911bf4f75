"""`maxsep export`."""

from pathlib import Path

from .._files.model import load
from .._files.onnx import export_onnx


def run(model_file: Path, output: Path) -> None:
    model = load(model_file)
    export_onnx(model, output)
    print(f"{output}: takes X of {model.n_features_in_:,} features, and chooses among {model.classes_.size:,} classes")
