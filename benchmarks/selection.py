"""Feature selection on the Syn tasks and on a real table: AUC with many labels, and recovery with few."""

import hashlib
import json
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score

import lnt
from benchmarks.harness import options, run_peer
from tests.syn import TRUE_COLUMNS, syn

Columns = dict[str, NDArray[Any]]

PUBLISHED = {1: 0.690, 2: 0.892, 3: 0.902, 4: 0.787, 5: 0.789, 6: 0.878}
"""The better of INVASE and TabNet, from table 1 of the TabNet paper (Arik and Pfister, 2021)."""
BUDGET = 10


def select(train: Columns, test: Columns, rules: list[str], seeds: list[int], **hyperparameters: Any) -> lnt.Result:
    return lnt.run({
        "kind": "feature_selection",
        "data": {"dataset": train, "test": test},
        "rules": [{"formula": formula} for formula in rules],
        "hyperparameters": hyperparameters,
        "seeds": seeds,
    })  # fmt: skip


def lassonet(python: str, train: Columns, test: Columns, answers: Path) -> dict[str, Any]:
    """What the peer selects, how accurate that is, and how long it took. `answers` keeps that for the same rows."""
    names = [name for name in train if name != "label"]
    x, test_x = (np.column_stack([part[name] for name in names]) for part in (train, test))
    answer = answers / f"{hashlib.sha256(x.tobytes() + test_x.tobytes()).hexdigest()[:16]}.json"
    if not answer.exists():
        np.savez(answers / "rows.npz", x=x, y=train["label"], test_x=test_x, test_y=test["label"])
        answer.write_text(
            json.dumps(run_peer(python, Path(__file__).with_name("selection_peer.py"), answers / "rows.npz"))
        )
    found = json.loads(answer.read_text())
    return found | {"selected": [names[position] for position in found["selected"]]}


def knowledge(task: int, draw: int, right: bool = True) -> list[str]:
    """Rules on a random half of the true columns and on as many others, and a budget. Wrong ones say the opposite."""
    random, true = np.random.default_rng([task, draw]), TRUE_COLUMNS[task]
    named = random.choice(true, len(true) // 2, replace=False)
    noise = [f"x{number}" for number in random.choice(np.arange(12, 101), len(named), replace=False)]
    good, bad, budget = (named, noise, BUDGET) if right else (noise, named, len(named))
    return [*(f"prefer({name})" for name in good), *(f"avoid({name})" for name in bad), f"count(selected) <= {budget}"]


def recovery_error(selected: list[str], true: list[str]) -> float:
    return 1 - 2 * len({*selected} & {*true}) / (len(selected) + len(true))


def many_labels(draws: range, **hyperparameters: Any) -> None:
    print(f"10,000 labels, 11 columns, no rules, {hyperparameters}: test AUC")
    for task, published in PUBLISHED.items():
        scores = []
        for draw in draws:
            test = syn(task, 50_000, seed=draw)
            model = select(syn(task, 10_000, seed=draw), test, [], [draw], **hyperparameters).model
            scores.append(roc_auc_score(test["label"], model.predict_proba(test)[:, 1]))
        print(f"  Syn{task}  {fmean(scores):.3f}  target {published - 0.005:.3f}", flush=True)


def _few(task: int, draw: int) -> list[float]:
    train, test = syn(task, 300, 100, draw), syn(task, 5_000, 100, draw)
    plain, guided, misled = (
        select(train, test, rules, [draw]) for rules in ([], knowledge(task, draw), knowledge(task, draw, right=False))
    )
    errors = [recovery_error(own.chosen[0]["selected"], TRUE_COLUMNS[task]) for own in (guided, plain)]
    return [
        *errors,
        *(own.metrics.model_accuracy for own in (guided, plain, misled)),
        plain.metrics.all_columns_accuracy,
    ]


def few_labels(draws: range) -> dict[int, list[list[float]]]:
    print("300 labels, 100 columns: 1 - F1 with rules, without; accuracy with rules, without, wrong rules, all columns")
    found = {}
    for task in TRUE_COLUMNS:
        found[task] = [_few(task, draw) for draw in draws]
        print(f"  Syn{task} ", _means(found[task]), flush=True)
    print("  mean ", _means([row for rows in found.values() for row in rows]))
    return found


def against_lassonet(python: str, answers: Path, draws: range, ours: dict[int, list[list[float]]]) -> None:
    print(f"The first {len(draws)} of those draws: 1 - F1 with rules, of LassoNet; accuracy with rules, of LassoNet")
    everything = []
    for task, true in TRUE_COLUMNS.items():
        peers = [lassonet(python, syn(task, 300, 100, draw), syn(task, 5_000, 100, draw), answers) for draw in draws]
        rows = [
            [own[0], recovery_error(peer["selected"], true), own[2], peer["accuracy"]]
            for own, peer in zip(ours[task], peers, strict=False)
        ]
        everything += rows
        print(f"  Syn{task} ", _means(rows), flush=True)
    print("  mean ", _means(everything))


def tumours(draw: int) -> tuple[Columns, Columns]:
    """The Wisconsin breast cancer table (Wolberg, Street and Mangasarian), with 70 shuffled copies of its columns."""
    source, random = load_breast_cancer(), np.random.default_rng(draw)
    columns = {name.replace(" ", "_"): own for name, own in zip(source.feature_names, source.data.T, strict=True)}
    columns |= {f"shuffled_{at}": random.permutation(source.data[:, at % 30]) for at in range(70)}
    columns["label"] = source.target
    train, test = np.split(random.permutation(len(source.target)), [300])
    return {name: own[train] for name, own in columns.items()}, {name: own[test] for name, own in columns.items()}


def real_table(python: str, answers: Path, draws: range, peer_draws: range) -> None:
    print("Breast cancer, 300 labels, 30 real and 70 shuffled columns: accuracy, columns selected, shuffled among them")
    # Radius, perimeter and area all measure size, and large or dented nuclei are known signs of malignancy.
    rules = [f"redundant({kind}_radius, {kind}_perimeter, {kind}_area)" for kind in ("mean", "worst")]
    rules += ["prefer(worst_radius)", "prefer(worst_concave_points)", "avoid(shuffled_0)", "avoid(shuffled_1)"]
    rules += [f"count(selected) <= {BUDGET}"]

    def figures(accuracy: float, selected: list[str]) -> list[float]:
        return [accuracy, len(selected), sum(name.startswith("shuffled") for name in selected)]

    for title, own in (("with rules", rules), ("without", [])):
        results = [select(*tumours(draw), own, [draw]) for draw in draws]
        rows = [figures(result.metrics.model_accuracy, result.chosen[0]["selected"]) for result in results]
        print(
            f"  {title:12}",
            _means(rows),
            f"  on LassoNet's draws: {_means(rows[: len(peer_draws)])}" * bool(peer_draws),
        )
    print(f"  {'all columns':12}", _means([[result.metrics.all_columns_accuracy] for result in results]), flush=True)
    if peers := [lassonet(python, *tumours(draw), answers) for draw in peer_draws]:
        print(f"  {'LassoNet':12}", _means([figures(peer["accuracy"], peer["selected"]) for peer in peers]))


def _means(rows: list[list[float]]) -> str:
    return "  ".join(f"{fmean(column):.3f}" for column in zip(*rows, strict=True))


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("part", choices=["many", "per-row", "few", "table"])
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--first-draw", type=int, default=100, help="the defaults were chosen on draws under 100")
    parser.add_argument("--peer-draws", type=int, default=1, help="LassoNet takes minutes for each task of a draw")
    parser.add_argument("--answers", type=Path, help="a folder that keeps LassoNet's answers from run to run")
    given = parser.parse_args()
    draws = range(given.first_draw, given.first_draw + given.draws)
    with tempfile.TemporaryDirectory() as scratch:
        answers, peer_draws = given.answers or Path(scratch), draws[: given.peer_draws]
        if given.part == "table":
            real_table(given.peers, answers, draws, peer_draws)
        elif given.part == "few":
            ours = few_labels(draws)
            if peer_draws:
                against_lassonet(given.peers, answers, peer_draws, ours)
        else:
            many_labels(draws, per_row=given.part == "per-row")


if __name__ == "__main__":
    main()
