import re


def test_the_classifier_beats_the_linear_model_and_rejects_noise(maxsep, monkeypatch):
    monkeypatch.setattr("maxsep_gpu.cli._demo.CLASSES", 30)
    said = maxsep("demo")
    assert float(re.search(r"Accuracy: ([\d.]+)%", said)[1]) > 98
    assert re.search(r"below 0.05: \d% of those digits, and 100% once", said)
