"""The benchmarks whose tables stand in the manual: they need real data, and write between two markers on a page."""

import argparse
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def publish(
    description: str | None, page: str, data: Iterable[Path], tables: Mapping[str, Callable[[bool], str]]
) -> None:
    """Run a script's command line. Each table is a function of whether this is a rehearsal."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", nargs="+", choices=list(tables), default=list(tables))
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--write", action="store_true", help=f"replace the tables in docs/{page}")
    mode.add_argument("--quick", action="store_true", help="a few digits only, to see that the script works")
    given = parser.parse_args()
    for path in () if given.quick else data:
        if not path.exists():
            parser.error(f"{path} does not exist; docs/comparison.md says where the data comes from")
    for name in given.only:
        print(text := tables[name](given.quick), flush=True)
        if given.write:
            replace_table(DOCS / page, name, text)


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def replace_table(page: Path, name: str, text: str) -> None:
    start, end = f"<!-- {name} -->\n", "<!-- end -->"
    before, rest = page.read_text("utf-8").split(start)
    page.write_text(f"{before}{start}\n{text}\n{rest[rest.index(end) :]}", "utf-8")
