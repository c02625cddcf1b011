"""Applying rules to a table, from their text to each rule's answer on each row, beside Snorkel's applier."""

import json
from functools import partial
from statistics import median

from benchmarks.harness import options, run_peer, seconds
from lnt.data.loading import table_from_file
from lnt.data.rows import read_rows
from lnt.data.schema import Schema, resolve_schema
from lnt.data.table import Table
from lnt.rules.columns.binding import bind_rules
from lnt.spec.data import TableData
from lnt.spec.rules import RULES


def apply(rules: list[dict], schema: Schema, table: Table) -> None:
    bound = bind_rules(RULES.validate_python(rules), schema)
    bound.apply(read_rows(table.frame, {name: schema.types[name] for name in bound.columns}))


def main() -> None:
    given = options(__doc__).parse_args()
    for task in ("census", "trec"):
        folder = given.shared / "data" / task
        table = table_from_file((folder / "pool.csv").read_bytes(), "pool.csv")
        schema = resolve_schema(TableData(dataset="pool"), {"pool": table.profile})
        rules = json.loads((folder / "rules.json").read_text())
        first, *later = (seconds(partial(apply, rules, schema, table)) for _ in range(8))
        peer = run_peer(given.peers, given.shared / "yardsticks/peers.py", folder, 1)["seconds"]["applying_rules"]
        print(
            f"{task}: Snorkel {peer:.2f} s; lnt {median(later):.3f} s ({peer / median(later):.0f}x), "
            f"and {first:.3f} s ({peer / first:.0f}x) the first time, which parses them"
        )


if __name__ == "__main__":
    main()
