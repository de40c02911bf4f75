"""One network with an ordinary head and with a SimplexHead, on long-tailed data and on classes held out of training.

python -m examples.long_tail --plot long_tail.png
python -m examples.long_tail --dataset cifar100 --data cifar-100-binary --network resnet34 --radius 0.1 --epochs 200
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import torch
from rich.console import Console
from rich.progress import Progress
from sklearn.metrics import roc_auc_score
from torch import Tensor

from benchmarks.timing import table
from maxsep_gpu.nn import SimplexHead

from .data import Images, augmented, load, long_tailed
from .networks import NETWORKS

FACTORS = (1, 0.2, 0.1, 0.02, 0.01)
HEADS = ("ordinary", "simplex")
KNOWN_SHARE = 0.6  # of the classes; the others are held out
CONFIDENCES = {
    "max-logit": lambda logits: logits.amax(1),
    "max-softmax": lambda logits: logits.softmax(1).amax(1),
    "energy": lambda logits: logits.logsumexp(1),
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dataset", choices=["fashion-mnist", "cifar10", "cifar100"], default="fashion-mnist")
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"), help="its binary files")
    parser.add_argument("--network", choices=NETWORKS, default="convnet")
    parser.add_argument("--radius", type=float, default=1.0, help="the paper has 0.1 for ResNet and 1 for AlexNet")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--batch", type=int, default=512)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--factors", type=float, nargs="+", default=FACTORS, help="the rarest class over the commonest")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--plot", type=Path, help="where to draw accuracy against imbalance")
    options = parser.parse_args()
    if not options.data.is_dir():
        parser.error(f"{options.data} is not a folder; give the data set's binary files with --data")
    return options


def train(
    images: Images, test: Images, kind: str, seed: int, options: argparse.Namespace, progress: Progress
) -> Tensor:
    """The test images' logits after training. A seed gives both heads the same network before them."""
    torch.manual_seed(seed)
    classes, device = int(images.labels.max()) + 1, options.device
    body, width = NETWORKS[options.network](*images.pixels.shape[1:3])
    head = SimplexHead(width, classes, radius=options.radius) if kind == "simplex" else torch.nn.Linear(width, classes)
    model = torch.nn.Sequential(body, head).to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9, weight_decay=5e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, options.epochs)
    pixels, labels, order = images.pixels.to(device), images.labels.to(device), torch.Generator().manual_seed(seed)

    task = progress.add_task(f"{kind} head, {len(labels):,} images, seed {seed}", total=options.epochs)
    for _ in range(options.epochs):
        for rows in torch.randperm(len(labels), generator=order).to(device).split(options.batch):
            features = body(centred(pixels[rows] if options.dataset == "fashion-mnist" else augmented(pixels[rows])))
            optimizer.zero_grad()
            if isinstance(head, SimplexHead):
                head.loss(features, labels[rows]).backward()
            else:
                torch.nn.functional.cross_entropy(head(features), labels[rows]).backward()
            optimizer.step()
        schedule.step()
        progress.advance(task)
    progress.remove_task(task)
    with torch.no_grad():
        return torch.cat([model.eval()(centred(part.to(device))) for part in test.pixels.split(options.batch)]).cpu()


def centred(pixels: Tensor) -> Tensor:
    return pixels.float() / 127.5 - 1


def held_out(images: Images, test: Images, seed: int) -> tuple[Images, Tensor]:
    """The training images of a random share of the classes, numbered anew, and which test images are of those."""
    ranks = torch.randperm(int(images.labels.max()) + 1, generator=torch.Generator().manual_seed(seed))
    known = round(KNOWN_SHARE * len(ranks))
    return Images(images.pixels, ranks[images.labels]).take(ranks[images.labels] < known), ranks[test.labels] < known


def report(title: str, names: list[str], percent: np.ndarray) -> None:
    """`percent` is (names, heads, seeds). Spreads are standard deviations over the seeds."""

    def cell(values: np.ndarray, sign: str = "") -> str:
        return f"{values.mean():{sign}.2f} ± {values.std(ddof=min(1, len(values) - 1)):.2f}"

    rows = [(name, *map(cell, both), cell(both[1] - both[0], "+")) for name, both in zip(names, percent, strict=True)]
    print(table([title, *HEADS, "difference"], rows), flush=True)


def draw(path: Path, options: argparse.Namespace, accuracy: np.ndarray) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    for kind, values in zip(HEADS, accuracy.swapaxes(0, 1), strict=True):
        axes.plot(options.factors, values.mean(axis=1), marker="o", label=f"{kind} head")
        axes.fill_between(options.factors, values.min(axis=1), values.max(axis=1), alpha=0.2)
    axes.set(xscale="log", xlabel="imbalance factor", ylabel="test accuracy, %")
    axes.set_title(f"{options.dataset}, {options.network}: mean and range of {options.seeds} seeds")
    axes.set_xticks(options.factors, [f"{factor:g}" for factor in options.factors])
    axes.invert_xaxis()
    axes.legend()
    figure.savefig(path, dpi=110)


def main() -> None:
    options = parse()
    images, test = load(options.dataset, options.data)
    runs = list(itertools.product(enumerate(HEADS), range(options.seeds)))
    accuracy, auroc = (np.zeros((len(rows), len(HEADS), options.seeds)) for rows in (options.factors, CONFIDENCES))
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        for row, factor in enumerate(progress.track(options.factors, description="imbalance factors")):
            for (column, kind), seed in runs:
                subset = long_tailed(images, factor, torch.Generator().manual_seed(seed))
                logits = train(subset, test, kind, seed, options, progress)
                accuracy[row, column, seed] = 100 * (logits.argmax(1) == test.labels).float().mean()
        for (column, kind), seed in progress.track(runs, description="held-out classes"):
            subset, known = held_out(images, test, seed)
            logits = train(subset, test, kind, seed, options, progress)
            auroc[:, column, seed] = [100 * roc_auc_score(known, score(logits)) for score in CONFIDENCES.values()]
    report("accuracy at imbalance", [f"{factor:g}" for factor in options.factors], accuracy)
    report("AUROC by", list(CONFIDENCES), auroc)
    if options.plot:
        draw(options.plot, options, accuracy)


if __name__ == "__main__":
    main()
