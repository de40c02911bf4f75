"""Accuracy, file size and query time against the number of landmarks: the table of docs/classifier.md."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from sklearn.linear_model import LogisticRegression

import maxsep_gpu as ms

from . import jobs
from .manual import percent, publish
from .peers import STRENGTHS, logistic, standardised
from .timing import machine, race, table

BATCH = 500  # the queries that are timed together


def linear_graph(model: LogisticRegression) -> bytes:
    """Logistic regression in ONNX, with the same three outputs as ours."""
    graph = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        linear (float[n, d] X) => (int64[n] label, float[n, c] scores, float[n, c] probabilities) {
            scores = Gemm <transB = 1> (X, weights, bias)
            label = ArgMax <axis = 1, keepdims = 0> (scores)
            probabilities = Softmax (scores)
        }""")
    for name, values in (("weights", model.coef_), ("bias", model.intercept_)):
        graph.graph.initializer.append(onnx.numpy_helper.from_array(values.astype(np.float32), name))
    return graph.SerializeToString()


def best_logistic(job: jobs.Job) -> tuple[LogisticRegression, float]:
    job = standardised(job)
    models = [logistic(strength).fit(*job[:2]) for strength in STRENGTHS]
    return max(((model, model.score(*job[2:])) for model in models), key=lambda pair: pair[1])


def landmarks(quick: bool) -> str:
    texts = [jobs.digits()] * 2 if quick else [jobs.embedded(name) for name in ("banking77", "hwu64")]
    cells, graphs = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        for count in (64, 16_384) if quick else (512, 1_024, 2_048, 4_096, 16_384):
            models = [ms.SimplexClassifier(landmarks=count).fit(*job[:2]) for job in texts]
            name = "exact" if count == 16_384 else f"{count:,} landmarks"
            ms.save(models[0], file := Path(folder, "model.npz"))
            ms.export_onnx(models[0], graph := Path(folder, "model.onnx"))
            scores = [percent(model.score(*job[2:])) for model, job in zip(models, texts, strict=True)]
            cells[name], graphs[name] = [*scores, f"{file.stat().st_size / 1e6:.2f} MB"], graph.read_bytes()
    peers, scores = zip(*map(best_logistic, texts), strict=True)
    cells["Logistic regression"], graphs["Logistic regression"] = [*map(percent, scores), ""], linear_graph(peers[0])
    lines = []
    for name, graph in graphs.items():
        run = onnxruntime.InferenceSession(graph).run
        t = race({n: partial(run, None, {"X": texts[0].test_x[:n]}) for n in (1, BATCH)})
        times = [f"{t[1] * 1e6:,.0f} µs", f"{t[BATCH] / BATCH * 1e6:,.1f} µs"]
        lines.append([name, *cells[name], f"{len(graph) / 1e6:.2f} MB", *times])
    header = ["", "Banking77", "HWU64", "model file", "ONNX file", "one query", "a query in a batch"]
    return f"{table(header, lines)}\n{machine('numpy', 'onnxruntime')}.\n"


if __name__ == "__main__":
    publish(__doc__, "classifier.md", [jobs.DATA / "banking77.npz", jobs.DATA / "hwu64.npz"], {"landmarks": landmarks})
