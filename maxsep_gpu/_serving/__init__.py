"""Models as ONNX files: writing them, and answering from them without torch."""
