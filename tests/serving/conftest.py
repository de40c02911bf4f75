import pytest

from ..libraries import need
from ..text.encoders import save_encoder

TRACES = {}


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A folder with a tiny encoder, whose windows hold 16 tokens."""
    for package in ("onnx", "onnxruntime", "onnxscript"):
        need(package)
    return save_encoder(tmp_path_factory.mktemp("encoders") / "tiny")


@pytest.fixture
def traced_once(monkeypatch, tiny):
    """Tracing takes seconds, so the tests of one encoder share its traces."""
    from maxsep_gpu._serving import encoder

    trace = encoder.trace

    def remembered(network, method, examples, **options):
        weights = b"".join(tensor.numpy().tobytes() for tensor in network.state_dict().values())
        key = (weights, network.prompt_length, method, len(examples))
        if key not in TRACES:
            TRACES[key] = trace(network, method, examples, **options)
        return TRACES[key]

    monkeypatch.setattr(encoder, "trace", remembered)
