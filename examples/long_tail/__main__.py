"""Train networks on long-tailed images, and print Markdown tables. docs/training.md has the method and the results.

With an .npz file of long-tailed images, compare three heads as trained, with logit adjustment, and refitted:

    python -m examples.long_tail --data cifar100-lt.npz --results runs.jsonl

With a folder of a balanced data set, compare two heads at several imbalances, and on classes left out of training:

    python -m examples.long_tail --dataset cifar100 --data cifar-100-binary --network resnet34 --plot long_tail.png
"""

import argparse
from pathlib import Path

import torch

from . import imbalance, recipes
from .data import FOLDS
from .networks import NETWORKS
from .runner import Runner, parallel_map
from .training import Setup


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"), help="an .npz file, or a folder")
    add("--dataset", choices=["fashion-mnist", "cifar10", "cifar100"], help="default: fashion-mnist for a folder")
    add("--network", choices=NETWORKS, help="default: reference for a file, convnet for a folder")
    add("--radius", type=float, nargs="+", help="for a file, several to choose among; default: the network's")
    add("--epochs", type=int, help="default: the network's")
    add("--batch", type=int, help="default: the network's")
    add("--seeds", type=int, default=3)
    add(
        "--folds", type=int, default=2, choices=range(1, FOLDS + 1), help="for a file: the held-out runs of each radius"
    )
    add("--factors", type=float, nargs="+", help="for a folder: sizes of the rarest class over the commonest")
    add("--plot", type=Path, help="for a folder: where to draw accuracy against imbalance")
    add("--results", type=Path, help="a file that keeps each finished run, so that it is not repeated")
    add("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    add("--jobs", type=int, default=1, help="the number of runs at a time, each in a process of its own")
    add("--bfloat16", action="store_true", help="run the network before the head in bfloat16")
    options = parser.parse_args()

    is_file = options.data.is_file()
    options.dataset = options.dataset or ("cifar100" if is_file else "fashion-mnist")
    options.network = options.network or ("reference" if is_file else "convnet")
    network = NETWORKS[options.network]
    for name, default in {"epochs": network.epochs, "batch": network.batch, "radius": network.radii}.items():
        if getattr(options, name) is None:
            setattr(options, name, default)

    if not options.data.is_dir() and not (is_file and options.data.suffix == ".npz"):
        parser.error(f"{options.data} is neither an .npz file nor a folder of a data set's binary files; see --data")
    if min(options.epochs, options.batch, options.seeds, options.jobs, *options.radius) <= 0:
        parser.error("--epochs, --batch, --seeds, --jobs and --radius must be positive")
    if is_file and (options.factors or options.plot):
        parser.error("--factors and --plot need a folder of balanced data; an .npz file is used as it is")
    if not is_file and len(options.radius) > 1:
        parser.error("give one --radius: only the experiment on an .npz file chooses among several")
    return options


def main() -> None:
    options = parse()
    setup = Setup(**{name: getattr(options, name) for name in Setup._fields})
    with parallel_map(options.jobs) as map_runs:
        runner = Runner(setup, options.results, map_runs)
        if options.data.is_file():
            recipes.compare(runner, list(dict.fromkeys(options.radius)), options.seeds, options.folds)
        else:
            imbalance.sweep(
                runner, options.radius[0], options.seeds, options.factors or imbalance.FACTORS, options.plot
            )


if __name__ == "__main__":
    main()
