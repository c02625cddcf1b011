"""How often the input checks catch a broken column in the suite's tables, and how often they warn of sound rows.

Each model trains on a task's pool with 200 labels. Batches are drawn from its test rows, and read as a file is.
The columns that are broken, one at a time, are the most important ones to which the breakage applies.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import lnt
from benchmarks.accuracy import with_labels
from benchmarks.harness import markdown_table, options
from lnt.data.loading import table_from_file
from lnt.spec.reading import NO_OPTIONS

BREAKAGES: dict[str, tuple[set[str], Callable[[pl.Expr], pl.Expr]]] = {
    "left empty": ({"number", "category"}, lambda column: pl.lit(None, pl.String)),
    "percent sign": ({"number"}, lambda column: column + "%"),
    "letter case": ({"category"}, lambda column: column.map_elements(str.swapcase, pl.String)),
    "divided by 100": ({"number"}, lambda column: column.cast(pl.Float64) / 100),
}


def checked(model: Any, batch: pl.DataFrame) -> tuple[list[Any], list[str], list[str]]:
    """The answers, the warnings and the broken columns."""
    table, check = table_from_file(batch.write_csv().encode(), "rows.csv", NO_OPTIONS, False), model.input_check()
    return model.checked_predictions(table.to_predict(model.columns), check), check.warnings, check.broken_columns


def columns_to_break(model: Any, test: pl.DataFrame, ranks: int) -> list[tuple[str, str]]:
    found = []
    for breakage, (types, change) in BREAKAGES.items():
        fitting = (name for name in model.importances if model.columns[name] in types)
        changed = [name for name in fitting if not test.with_columns(change(pl.col(name)).alias(name)).equals(test)]
        found += [(breakage, name) for name in changed[:ranks]]
    return found


def run_task(folder: Path, draw: int, rows: int, batches: int, ranks: int) -> list[dict[str, Any]]:
    pool, test = (pl.read_csv(folder / f"{name}.csv", infer_schema=False) for name in ("pool", "test"))
    data = {"dataset": with_labels(pool, draw, 200), "classes": sorted(set(pool["label"]))}
    model = lnt.run({"data": data, "rules": json.loads((folder / "rules.json").read_text()), "seeds": [0]}).model
    random, targets, outcomes = np.random.default_rng(draw), columns_to_break(model, test, ranks), []
    for number in range(batches):
        batch = test[random.choice(test.height, rows, replace=False)]
        answers, warnings, broken = checked(model, batch)
        outcomes.append({"case": "sound", "warned": bool(warnings), "refused": bool(broken)})
        # A broken batch takes as long as a sound one, and its outcome varies far less.
        for breakage, name in targets if number % 10 == 0 else []:
            changed = batch.with_columns(BREAKAGES[breakage][1](pl.col(name)).alias(name))
            after, warnings, broken = checked(model, changed)
            warned = any(repr(name) in warning for warning in warnings)
            outcomes.append({"case": breakage, "warned": warned, "refused": name in broken, "same": after == answers})
    return [{"task": folder.name, "same": None} | outcome for outcome in outcomes]


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--rows", type=int, default=200, help="in a batch")
    parser.add_argument("--batches", type=int, default=100, help="sound ones, for each task")
    parser.add_argument("--ranks", type=int, default=3, help="how many of the most important columns to break in turn")
    parser.add_argument("--draw", type=int, default=0)
    given = parser.parse_args()
    pools = sorted((given.shared / "data/suite").glob("*/pool.csv"))
    folders = [path.parent for path in pools if "text" not in pl.read_csv(path, n_rows=0).columns]
    outcomes = pl.DataFrame(
        [each for folder in folders for each in run_task(folder, given.draw, given.rows, given.batches, given.ranks)]
    )
    for keys in (["case", "task"], ["case"]):
        print_row = markdown_table(*keys, "Batches", "Warned", "Refused", "Answers unchanged")
        shares = outcomes.group_by(keys).agg(pl.len(), pl.col("warned", "refused", "same").mean()).sort(keys)
        for row in shares.iter_rows():
            print_row(*(f"{cell:.1%}" if isinstance(cell, float) else str(cell or "") for cell in row))
        print()


if __name__ == "__main__":
    main()
