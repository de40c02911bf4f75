"""Writes what CI gives to an install without torch: an ONNX file, a table of texts, and their right labels."""

from pathlib import Path

from maxsep_gpu import TextClassifier, export_onnx

from ..text.encoders import save_encoder, sentences

if __name__ == "__main__":
    model = TextClassifier(encoder=save_encoder(Path("tiny"))).fit(*sentences(60))
    export_onnx(model, "model.onnx", int8=True)
    texts = [*sentences(20, seed=1)[0], "cat and dog " * 30]
    lines = [f"T{i},{text}" for i, text in enumerate([*texts, ""])]
    Path("texts.csv").write_text("\n".join(["id,body", *lines]) + "\n")
    Path("labels.txt").write_text("\n".join([*model.predict(texts), ""]) + "\n")
