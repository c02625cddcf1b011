"""A generated task whose classes form a hierarchy: support tickets as a table, with a topic and a kind within it."""

import numpy as np
import polars as pl

TOPICS = {
    "card": ["fraud", "lost_card", "limit"],
    "loan": ["rate", "arrears", "early_repayment"],
    "app": ["login", "crash"],
}
CLASSES = [name for topic, kinds in TOPICS.items() for name in (topic, *kinds)]
_COLUMNS = 16


def tickets(rows: int, seed: int, world: int = 0) -> pl.DataFrame:
    """A row has one topic or two, and each of them one kind. Every label shifts some columns, which `world` fixes."""
    shifts, random = _shifts(world), np.random.default_rng([world, seed])
    labels = []
    for _ in range(rows):
        topics = random.choice(list(TOPICS), 1 + (random.random() < 0.25), replace=False, p=[0.5, 0.3, 0.2])
        shares = {topic: 0.6 ** np.arange(len(TOPICS[topic])) for topic in topics}
        labels.append({*topics, *(random.choice(TOPICS[topic], p=p / p.sum()) for topic, p in shares.items())})
    applies = np.array([[name in row for name in CLASSES] for row in labels])
    cells = applies @ shifts + random.normal(size=(rows, _COLUMNS))
    table = pl.DataFrame(cells.round(2), schema=[f"x{column}" for column in range(_COLUMNS)])
    return table.with_columns(label=pl.Series(["|".join(sorted(row)) for row in labels]))


def _shifts(world: int) -> np.ndarray:
    """Each class has a column of its own, and moves a few others by less."""
    random = np.random.default_rng(world)
    others = random.normal(0, 0.8, (len(CLASSES), _COLUMNS)) * (random.random((len(CLASSES), _COLUMNS)) < 0.3)
    return np.where(np.eye(len(CLASSES), _COLUMNS), random.uniform(1.5, 2.5, (len(CLASSES), 1)), others)


def row_rules() -> list[dict]:
    """Someone knows the column of each kind, but not how the other classes move it, nor the columns of the topics."""
    return [
        {"name": name, "when": f"x{column} > 1.8", "then": name}
        for column, name in enumerate(CLASSES)
        if name not in TOPICS
    ]


def class_rules(hard: bool) -> list[dict]:
    formulas = [f"{topic} <-> ({' or '.join(kinds)})" for topic, kinds in TOPICS.items()]
    formulas += [f"count({', '.join(kinds)}) <= 1" for kinds in TOPICS.values()]
    formulas.append(f"1 <= count({', '.join(TOPICS)}) <= 2")
    return [{"formula": formula, "hard": hard} for formula in formulas]


def is_valid(labels: list[str]) -> bool:
    """Whether the labels obey `class_rules`, checked without lnt."""
    one_kind_each = all(len({*kinds} & {*labels}) == (topic in labels) for topic, kinds in TOPICS.items())
    return one_kind_each and len({*TOPICS} & {*labels}) in (1, 2)
