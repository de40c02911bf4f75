"""The training loop, on a tiny transformer of random weights."""

import copy
from itertools import islice

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestCentroid

torch = pytest.importorskip("torch")

from maxsep_gpu._core.progress import Progress  # noqa: E402
from maxsep_gpu.text import _training  # noqa: E402
from maxsep_gpu.text._training import FixedHead, count_steps, train_encoder  # noqa: E402

WORDS, WIDTH, CPU = 12, 16, torch.device("cpu")


class Tiny(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words = torch.nn.Embedding(WORDS, WIDTH)
        self.block = torch.nn.TransformerEncoderLayer(WIDTH, 2, 32, batch_first=True)
        self.unused = torch.nn.Linear(WIDTH, WIDTH)

    def forward(self, ids):
        return self.block(self.words(torch.as_tensor(ids, device=self.words.weight.device))).mean(dim=1)


@pytest.fixture
def network():
    with torch.random.fork_rng([]):
        torch.manual_seed(1)
        return Tiny().eval()


def texts(count, seed=0):
    """Twelve words, of which the first is one of three that no other place has. It is the class."""
    rng = np.random.default_rng(seed)
    return np.c_[np.arange(count) % 3, rng.integers(3, WORDS, (count, 11))]


@torch.no_grad()
def embeddings(network, ids):
    return torch.nn.functional.normalize(network(ids)).cpu().numpy()


def train(network, ids, targets, **options):
    lengths, untrained = np.full(len(ids), ids.shape[1]), embeddings(network, ids)
    return train_encoder(network, lambda rows: network(ids[rows]), lengths, untrained, targets, **options)


def accuracy_of_class_means(network, ids, new):
    return NearestCentroid().fit(embeddings(network, ids), ids[:, 0]).score(embeddings(network, new), new[:, 0])


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("kind", ["classes", "tags"])
def test_new_texts_gather_by_class(network, monkeypatch, kind, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    monkeypatch.setattr(_training, "LEARNING_RATE", 1e-2)  # random weights have further to go than pretrained ones
    ids, new = texts(96), texts(90, seed=1)
    assert accuracy_of_class_means(network.to(device), ids, new) < 0.85
    train(network, ids, 7 * ids[:, 0] - 2 if kind == "classes" else np.eye(3, dtype=bool)[ids[:, 0]])
    assert accuracy_of_class_means(network, ids, new) > 0.95


def test_the_returned_weights_are_all_that_changed(network):
    ids, untrained = texts(20), copy.deepcopy(network)
    changed = train(network, ids, ids[:, 0])
    assert set(changed) == {f"block.{name}" for name, _ in network.block.named_parameters()}
    assert all(values.dtype == np.float16 for values in changed.values())
    assert not np.array_equal(embeddings(untrained, ids), embeddings(network, ids))
    untrained.load_state_dict({name: torch.from_numpy(values) for name, values in changed.items()}, strict=False)
    np.testing.assert_array_equal(embeddings(untrained, ids), embeddings(network, ids))
    assert all(parameter.grad is None for parameter in network.parameters())


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad])
def test_it_is_seeded_and_leaves_the_callers_generator_alone(network, mode):
    ids = texts(20)
    first = train(copy.deepcopy(network), ids, ids[:, 0])
    torch.rand(3)
    state = torch.get_rng_state()
    with mode():
        second = train(network, ids, ids[:, 0])
    np.testing.assert_equal(second, first)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("classes", [2, 5])
def test_the_head_scores_as_weighted_ridge_regression_does(classes):
    rng = np.random.default_rng(0)
    rows, labels, weights = rng.normal(size=(30, 8)), np.arange(30) % classes, rng.uniform(0.5, 2, 30)
    centre, indicators = np.average(rows, axis=0, weights=weights), np.eye(classes)[labels]
    scores = Ridge(_training.RIDGE).fit(rows, indicators, weights).predict(rows)
    for targets, expected in [(labels, scores - 1 / classes), (indicators, 2 * scores - 1)]:
        head = FixedHead(rows, centre, targets, weights, CPU)
        logits = rows @ head.layer.numpy() + head.bias.numpy()
        np.testing.assert_allclose(logits, _training.MARGIN * expected, atol=1e-5)


def test_a_text_counts_by_its_weight():
    rows = np.random.default_rng(0).normal(size=(6, 4))
    labels, counts = np.arange(6) % 2, np.array([1, 3, 1, 1, 2, 1])
    copies, centre = np.repeat(np.arange(6), counts), rows.mean(axis=0)
    weighted = FixedHead(rows, centre, labels, counts, CPU).loss(torch.tensor(rows).float(), np.arange(6))
    repeated = FixedHead(rows[copies], centre, labels[copies], np.ones(9), CPU)
    assert 6 * weighted.item() == pytest.approx(
        9 * repeated.loss(torch.tensor(rows[copies]).float(), np.arange(9)).item()
    )


def test_steps_grow_more_slowly_than_the_labels():
    assert [count_steps(count) for count in (16, 288)] == [6, 108]
    assert count_steps(4800) == 2 * count_steps(1200)
    assert np.diff([count_steps(count) for count in range(16, 20_000, 16)]).min() >= 0


@pytest.mark.parametrize("steps", [6, 12, 114])
def test_every_step_learns_and_none_exceeds_the_rate(steps):
    shares = [_training._share_of_rate(step, steps) for step in range(steps)]
    assert min(shares) > 0
    assert max(shares) == pytest.approx(1)


def test_an_epoch_has_each_text_once_in_batches_of_like_length():
    lengths = np.random.default_rng(1).integers(5, 200, 150)
    batches = list(islice(_training._batches(lengths), 20))
    for epoch in (batches[:10], batches[10:]):
        assert sorted(np.concatenate(epoch)) == list(range(150))
        assert sum(len(rows) * lengths[rows].max() for rows in epoch) < 1.5 * lengths.sum()
    assert {frozenset(rows) for rows in batches[:10]} != {frozenset(rows) for rows in batches[10:]}


def test_it_shows_progress(network, capsys):
    ids = texts(20)
    train(network, ids, ids[:, 0], progress=Progress(True))
    assert "training the encoder on 20 texts: 50%" in capsys.readouterr().err


def test_word_embeddings_alone_are_refused():
    table, ids = torch.nn.EmbeddingBag(WORDS, WIDTH), torch.tensor(texts(20))
    with pytest.raises(ValueError, match="finetune needs an encoder with layers"):
        train(table, ids, np.arange(20) % 3)


def test_weights_that_float16_cannot_hold_are_refused(network):
    network.block.linear1.bias.data[0] = -1e6
    ids = texts(20)
    with pytest.raises(ValueError, match="not finite"):
        train(network, ids, ids[:, 0])
