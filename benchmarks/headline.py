"""The README's table and plot, from the results of `traffic`, `finetuning` and `setfit_peer`. It measures nothing."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from .manual import DOCS, replace_table
from .timing import table
from .traffic_sets import SETS

RESULTS = Path(__file__).with_name("results")

# For each column: the file, its column there, and its marker and colour in the plot.
COLUMNS = {
    "Logistic regression, random rows": ("traffic", "logistic regression: random rows, last layer", "x", "#707070"),
    "The same, on our picks and features": ("traffic", "logistic regression: our picks, all layers", "+", "#707070"),
    "SetFit, on our picks": ("setfit_peer", "SetFit, tuned head", "s", "#c8641b"),
    "Ours": ("traffic", "ours", "o", "#6aa5dc"),
    "Ours, with `--finetune`": ("finetuning", "trained", "D", "#14508f"),
}
KINDS = {
    "banking77": "77 intents",
    "hwu64": "64 intents",
    "router": '12 intents, and 60% "other"',
    "atis": "17 intents, one of them 74%",
    "spam": "14% spam",
    "trec": "6 types of question",
    "reviews": "tone",
    "sst2": "tone",
}


def accuracies(result: str, column: str) -> dict[str, float]:
    """Each set's first figure, and the mean's, in a column of a result's first table."""
    lines = (RESULTS / f"{result}.md").read_text("utf-8").splitlines()
    rows = [[cell.strip(" `") for cell in line.split("|")] for line in lines if line.startswith("|")]
    figures: dict[str, float] = {}
    for row in rows[2:]:
        if row[1] == "---":  # the next table
            break
        if row[1] in (*SETS, "Mean"):
            figures[row[1]] = float(row[rows[0].index(column)].split()[0])
    return figures


def plot(columns: dict[str, dict[str, float]]) -> None:
    figure = Figure(figsize=(8.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for (title, figures), (*_, marker, colour) in zip(columns.items(), COLUMNS.values(), strict=True):
        values = [figures.get(name, np.nan) for name in SETS]
        axes.plot(values, range(len(SETS)), marker, color=colour, label=title.replace("`", ""), markersize=7)
    axes.set_yticks(range(len(SETS)), [f"{name}: {KINDS[name]}" for name in SETS])
    axes.set(xlabel="accuracy from 300 labels (%)", ylim=(len(SETS) - 0.5, -0.5))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(DOCS / "images" / "from-300-labels.png", dpi=110)


def line(title: str, figures: list[float | None]) -> list[str]:
    """With the best figure in bold."""
    best = max(round(figure, 1) for figure in figures if figure is not None)
    cells = ["" if figure is None else f"{figure:.1f}" for figure in figures]
    return [title, *(f"**{cell}**" if cell == f"{best:.1f}" else cell for cell in cells)]


def main() -> None:
    columns = {title: accuracies(result, column) for title, (result, column, *_) in COLUMNS.items()}
    lines = [line(f"`{name}`", [figures.get(name) for figures in columns.values()]) for name in SETS]
    means = [figures.get("Mean") for figures in columns.values()]
    replace_table(
        DOCS.parent / "README.md", "headline", table(["Accuracy, %", *columns], [*lines, line("Mean", means)])
    )
    plot(columns)


if __name__ == "__main__":
    main()
