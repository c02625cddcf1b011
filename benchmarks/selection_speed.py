"""Feature selection's time against LassoNet's cross-validated path, and as the table widens. Both use one thread."""

import tempfile
from pathlib import Path

from benchmarks.harness import options, seconds
from benchmarks.selection import knowledge, lassonet, select
from tests.syn import syn

TASK, DRAW = 3, 100


def timed(columns: int, seeds: list[int]) -> float:
    """From columns in memory to the report, with the runs without rules, on all columns and for validation."""
    train, test = syn(TASK, 300, columns, DRAW), syn(TASK, 300, columns, DRAW + 1)
    return seconds(lambda: select(train, test, knowledge(TASK, DRAW), seeds))


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("part", choices=["peer", "width"])
    parser.add_argument("--widths", type=int, nargs="+", default=[100, 1_000, 10_000])
    given = parser.parse_args()
    timed(100, [0])
    if given.part == "width":
        for columns in given.widths:
            taken = timed(columns, [0])
            print(
                f"{columns:6,} columns, one seed: {taken:6.1f} s, {1_000 * taken / columns:.1f} ms a column", flush=True
            )
        return
    one, five = timed(100, [0]), timed(100, [0, 1, 2, 3, 4])
    with tempfile.TemporaryDirectory() as scratch:
        peer = lassonet(given.peers, syn(TASK, 300, 100, DRAW), syn(TASK, 300, 100, DRAW + 1), Path(scratch))["seconds"]
    print(f"Syn{TASK}, 300 labels, 100 columns. LassoNet, once: {peer:.1f} s")
    print(f"lnt, one seed: {one:.1f} s ({peer / one:.0f}x). Five seeds: {five:.1f} s ({peer / five:.0f}x)")


if __name__ == "__main__":
    main()
