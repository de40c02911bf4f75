import pytest

from .encoders import save_encoder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A folder with a tiny encoder, which no test may change."""
    return save_encoder(tmp_path_factory.mktemp("encoders") / "tiny")


@pytest.fixture
def encoded(monkeypatch, tiny):
    """Every text that any encoder is given from now on."""
    from maxsep_gpu.text._encoding import Encoder

    seen, rows = [], Encoder.rows

    def watched(self, texts, *arguments, **options):
        seen.extend(texts)
        return rows(self, texts, *arguments, **options)

    monkeypatch.setattr(Encoder, "rows", watched)
    return seen
