"""`maxsep export`."""

from pathlib import Path
from typing import Any

from .._core.encoders import EncoderRecord
from .._files.model import load
from .._serving.export import export_onnx
from ..text import TextClassifier
from ._messages import say


def run(model_file: Path, output: Path, familiarity: bool, text: bool, int8: bool, encoder: str | None) -> None:
    if not text and (int8 or encoder):
        raise ValueError(f"{'--int8' if int8 else '--encoder'} is for the encoder in the file; pass --text too")
    model = load(model_file)
    classifier = model.classifier_ if isinstance(model, TextClassifier) else model
    if familiarity and (_has_tags(classifier) or not hasattr(classifier, "familiarity")):
        raise ValueError("--familiarity needs a model of one label a row that was fitted with --method simplex")
    record = EncoderRecord.of(classifier)
    if text:
        if record is None:
            raise ValueError(f"{model_file} records no encoder; leave out --text, or fit a model to texts")
        _export_for_texts(TextClassifier.load(model_file, encoder=encoder, device="cpu"), output, familiarity, int8)
    else:
        if record is not None and record.is_trained:
            raise ValueError(f"{model_file} takes the rows of an encoder that it trained; pass --text to include it")
        _export_for_rows(classifier, record, output, familiarity)


def _export_for_texts(model: TextClassifier, output: Path, familiarity: bool, int8: bool) -> None:
    say("note", f"loading the encoder {model.encoder}, to export it and try the file against the model")
    agreement = export_onnx(model, output, familiarity=familiarity, int8=int8)
    assert agreement is not None
    print(f"{output}: {output.stat().st_size / 1e6:,.1f} MB, takes texts, and {_what_it_gives(model.classifier_)}")
    if agreement.probability_change is None:
        moved = f"the features by at most {agreement.feature_change:.2g} of their length"
    else:
        moved = f"a probability by at most {agreement.probability_change:.2g}"
    changed = f"{agreement.changed_labels} of {agreement.texts} trial texts"
    print(f"{'--int8' if int8 else 'the export'} moved {moved}, and changed the label of {changed}")


def _export_for_rows(model: Any, record: EncoderRecord | None, output: Path, familiarity: bool) -> None:
    export_onnx(model, output, familiarity=familiarity)
    print(f"{output}: takes X of {model.n_features_in_:,} features, and {_what_it_gives(model)}")
    if record is None:
        print("X holds embeddings: make them as those of the training set were made")
        return
    maker = record.without_path().name
    if record.layers is not None:
        maker = f"TextEncoder({maker!r}, layers={record.layers!r})"
    print(f"X holds embeddings, not text: make them with {maker}, or export with --text for a file that takes texts")


def _what_it_gives(model: Any) -> str:
    if _has_tags(model):
        return f"gives each of {model.classes_.size:,} tags 0 or 1"
    return f"chooses among {model.classes_.size:,} classes"


def _has_tags(model: Any) -> bool:
    return getattr(model, "multilabel_", False)
