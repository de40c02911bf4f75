"""`maxsep export`."""

from pathlib import Path

from .._files.model import load
from .._serving.export import export_onnx


def run(model_file: Path, output: Path, familiarity: bool) -> None:
    model = load(model_file)
    has_tags, encoder = getattr(model, "multilabel_", False), getattr(model, "encoder_", None)
    if familiarity and (has_tags or not hasattr(model, "familiarity")):
        raise ValueError("--familiarity needs a model of one label a row that was fitted with --method simplex")
    export_onnx(model, output, familiarity=familiarity)
    gives = (
        f"gives each of {model.classes_.size:,} tags 0 or 1"
        if has_tags
        else f"chooses among {model.classes_.size:,} classes"
    )
    print(f"{output}: takes X of {model.n_features_in_:,} features, and {gives}")
    if encoder:
        print(f"X holds embeddings, not text: make them with {encoder}, which the graph's metadata names as 'encoder'")
    else:
        print("X holds embeddings: make them as those of the training set were made")
