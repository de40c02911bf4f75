"""Make banking77.npz, the tutorial's data: pip install sentence-transformers && python make_banking77.py

Banking77 is by Casanueva, Temcinas, Gerz, Henderson and Vulic (PolyAI, 2020; CC BY 4.0). The file holds:

    train_x, test_x   the texts' unit-length embeddings, float16
    train_y, test_y   their classes, as positions in class_names
    class_names       the sorted names of the intents
    signatures        the embedded names, with spaces for underscores
    unseen, val       19 random classes to hold out, and 12 of the others to tune on
"""

import argparse
import csv
import io
from pathlib import Path
from urllib.request import urlopen

import numpy as np
from sentence_transformers import SentenceTransformer

TEXTS = "https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/master/banking_data"
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
UNSEEN, VALIDATION = 19, 12


def read(source: str, name: str) -> list[dict[str, str]]:
    """The rows of a CSV file with the columns text and category, from a folder or a URL."""
    url = source.rstrip("/") if "://" in source else Path(source).resolve().as_uri()
    try:
        with urlopen(f"{url}/{name}", timeout=60) as file:
            return list(csv.DictReader(io.StringIO(file.read().decode("utf-8-sig"), newline="")))
    except OSError as error:
        raise SystemExit(f"cannot read {name} from {source} ({error}); pass a folder or URL that holds it") from error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", nargs="?", default=TEXTS, help="a folder or URL with train.csv and test.csv")
    parser.add_argument("-o", "--output", type=Path, default="banking77.npz")
    options = parser.parse_args()

    splits = {split: read(options.source, f"{split}.csv") for split in ("train", "test")}
    names = sorted({row["category"] for rows in splits.values() for row in rows})
    shuffled = np.random.default_rng(0).permutation(len(names)).astype(np.int16)
    encode = SentenceTransformer(MODEL).encode
    arrays = {
        "class_names": np.array(names),
        "signatures": encode([name.replace("_", " ") for name in names]),
        "unseen": np.sort(shuffled[:UNSEEN]),
        "val": np.sort(shuffled[UNSEEN : UNSEEN + VALIDATION]),
    }
    for split, rows in splits.items():
        arrays[f"{split}_x"] = encode([row["text"] for row in rows], show_progress_bar=True).astype(np.float16)
        arrays[f"{split}_y"] = np.array([names.index(row["category"]) for row in rows], np.int16)
    np.savez(options.output, **arrays)
    print(f"Wrote {options.output}: {sum(map(len, splits.values())):,} texts of {len(names)} intents.")


if __name__ == "__main__":
    main()
