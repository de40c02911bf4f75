"""Run the CPU benchmarks and write their tables to benchmarks/results/, and the plot to docs/images/."""

import argparse
import subprocess
import sys
from pathlib import Path

NAMES = ["scoring", "explicit", "overheads", "threads", "training", "sweep"]
NAMES += ["classifier", "pool", "large", "fit", "files", "text", "traffic", "report"]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
for name in parser.parse_args().only:
    tables = subprocess.check_output([sys.executable, "-m", f"benchmarks.{name}"], text=True)
    (Path(__file__).parent / "results" / f"{name}.md").write_text(tables.rstrip() + "\n")
    print(tables)
