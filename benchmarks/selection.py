"""Feature selection on the Syn tasks and on a real table: AUC with many labels, and recovery with few."""

import hashlib
import json
import tempfile
from collections.abc import Callable
from functools import partial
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
STRONGEST = {1: "x1", 2: "x3", 3: "x7", 4: "x3", 5: "x7", 6: "x7", 7: "x1", 8: "x1"}
"""For each task, a column with the largest effect on the label."""


def select(train: Columns, test: Columns, rules: list[str], seeds: list[int], **hyperparameters: Any) -> lnt.Result:
    return lnt.run({
        "kind": "feature_selection",
        "data": {"dataset": train, "test": test},
        "rules": [{"formula": formula} for formula in rules],
        "hyperparameters": hyperparameters,
        "seeds": seeds,
    })  # fmt: skip


def _peer_answer(python: str, script: str, answer: Path, **arrays: Any) -> dict[str, Any]:
    if not answer.exists():
        np.savez(rows := answer.with_name("rows.npz"), **arrays)
        answer.write_text(json.dumps(run_peer(python, Path(__file__).with_name(script), rows)))
    return json.loads(answer.read_text())


def lassonet(python: str, train: Columns, test: Columns, answers: Path) -> dict[str, Any]:
    """What the peer selects, how accurate that is, and how long it took. `answers` keeps that for the same rows."""
    names = [name for name in train if name != "label"]
    x, test_x = (np.column_stack([part[name] for name in names]) for part in (train, test))
    answer = answers / f"{hashlib.sha256(x.tobytes() + test_x.tobytes()).hexdigest()[:16]}.json"
    arrays = {"x": x, "y": train["label"], "test_x": test_x, "test_y": test["label"]}
    found = _peer_answer(python, "selection_peer.py", answer, **arrays)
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


def _few(task: int, draw: int) -> dict[str, float]:
    train, test, true = syn(task, 300, 100, draw), syn(task, 5_000, 100, draw), TRUE_COLUMNS[task]
    rules, strong = knowledge(task, draw), STRONGEST[task]
    guided, misled, opposed = (
        select(train, test, own, [draw]) for own in (rules, knowledge(task, draw, right=False), [f"avoid({strong})"])
    )
    selected = guided.chosen[0]["selected"]
    plain = [feature.name for feature in guided.metrics.features if feature.baseline_probability > 0.5]
    return {
        "1 - F1": recovery_error(selected, true),
        "1 - F1, no rules": recovery_error(plain, true),
        "All named columns kept": all(name in selected for name in true if f"prefer({name})" in rules),
        "Strongest column found, no rules": strong in plain,
        "Strongest column kept against a rule": strong in opposed.chosen[0]["selected"],
        "Accuracy": guided.metrics.model_accuracy,
        "Accuracy, no rules": guided.metrics.baseline_accuracy,
        "Accuracy, wrong rules": misled.metrics.model_accuracy,
    }


def _few_of_lassonet(python: str, answers: Path, task: int, draw: int) -> dict[str, float]:
    """No way of choosing LassoNet's penalty can beat the best subset on its path."""
    train, true = syn(task, 300, 100, draw), TRUE_COLUMNS[task]
    x = np.column_stack([values for name, values in train.items() if name != "label"])
    answer = answers / f"path-{hashlib.sha256(x.tobytes()).hexdigest()[:16]}.json"
    found = _peer_answer(python, "selection_path_peer.py", answer, x=x, y=train["label"])
    chosen, *path = (recovery_error([f"x{at + 1}" for at in own], true) for own in [found["selected"], *found["path"]])
    return {"LassoNet's 1 - F1": chosen, "LassoNet's best 1 - F1": min(path)}


def few_labels(title: str, draws: range, measure: Callable[[int, int], dict[str, float]]) -> None:
    print(f"300 labels, 100 columns, {len(draws)} draws: {title}")
    everything = []
    for task in TRUE_COLUMNS:
        found = [measure(task, draw) for draw in draws]
        if not everything:
            print("         ", " | ".join(found[0]))
        everything += [list(figures.values()) for figures in found]
        print(f"  task {task} ", _means(everything[-len(draws) :]), flush=True)
    print("  mean   ", _means(everything))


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
    parser.add_argument("--first-draw", type=int, default=200, help="the defaults were chosen on draws under 200")
    parser.add_argument("--peer-draws", type=int, default=1, help="LassoNet takes up to minutes for each of them")
    parser.add_argument("--answers", type=Path, help="a folder that keeps LassoNet's answers from run to run")
    given = parser.parse_args()
    draws = range(given.first_draw, given.first_draw + given.draws)
    with tempfile.TemporaryDirectory() as scratch:
        answers, peer_draws = given.answers or Path(scratch), draws[: given.peer_draws]
        if given.part == "table":
            real_table(given.peers, answers, draws, peer_draws)
        elif given.part == "few":
            few_labels("lnt", draws, _few)
            if peer_draws:
                few_labels("LassoNet", peer_draws, partial(_few_of_lassonet, given.peers, answers))
        else:
            many_labels(draws, per_row=given.part == "per-row")


if __name__ == "__main__":
    main()
