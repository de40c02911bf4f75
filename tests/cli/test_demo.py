import re


def test_the_classifier_beats_the_linear_model_and_rejects_noise(maxsep, monkeypatch):
    monkeypatch.setattr("maxsep_gpu.cli._demo.CLASSES", 30)
    said = maxsep("demo")
    ours, linear = (float(re.search(rf"{name}: ([\d.]+)%", said)[1]) for name in ("Accuracy", "Linear ESZSL"))
    assert ours > 98
    assert 90 < linear < ours - 2
    assert re.search(r"below 0.05: \d% of those digits, and 100% once", said)
