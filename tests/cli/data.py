"""A small problem in the files that the commands' tests share, and reading their results."""

import csv

import numpy as np

from ..problems import problem

X, Y, S = problem(rows=90, seen=9, unseen=0)
NAMES = np.array(["ant", "bee", "café", "dog, wild", "eel", "fox", "gnu", "hen", "ibis"])
SEEN = Y < 7
COLUMNS = list("abcdefgh")


def write_csv(name, rows):
    with open(name, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def write_files():
    np.save("X.npy", X)
    np.save("y.npy", Y)
    np.savez("data.npz", x=X[SEEN], y=Y[SEEN], names=NAMES[Y[SEEN]], S=S, all=NAMES[Y])
    write_csv("classes.csv", ([name, *row] for name, row in zip(NAMES, S.tolist(), strict=True)))
    rows = ([f"r{i}", *X[i].tolist(), NAMES[Y[i]]] for i in range(90))
    write_csv("table.csv", [["ticket", *COLUMNS, "animal"], *rows])


def write_sheet(name, lines):
    write_csv(name, [list(lines[0]), *(line.values() for line in lines)])


def read_sheet(name):
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def columns(name):
    rows = read_sheet(name)
    return {key: [row[key] for row in rows] for key in rows[0]}


def ranked(name):
    with open(name, encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["row", "rank", "label", "score"]
    return [(int(row), int(rank)) for row, rank, _, _ in rows], [row[2] for row in rows], [float(r[3]) for r in rows]
