"""Comparing two experiments. This runs in a process pool, since it reads the results for every row."""

from lnt.report.formatting import some_names
from lnt.spec.comparison import Comparison, Paired, Side, rule_changes, spec_differences
from lnt.spec.metric_info import METRIC_INFO
from lnt.store import Store
from lnt.store.files import Files
from lnt_service.pairing import UnpairedError, pair
from lnt_service.runs import Run, experiment_run


def compare(store: Store, first_id: str, second_id: str) -> Comparison:
    return compare_runs(store.files, experiment_run(store, first_id), experiment_run(store, second_id))


def compare_runs(files: Files, first: Run, second: Run) -> Comparison:
    try:
        paired, same_rows = pair(files, first, second)
        summary = _summary(paired, max(len(first.spec.seeds), len(second.spec.seeds)))
    except UnpairedError as reason:
        paired, summary = None, f"There is no paired interval: {reason}."
        same_rows = first.metrics.model_score is None or second.metrics.model_score is None
    sides = {"first": _side(first), "second": _side(second)}
    if paired and not same_rows:
        summary += f" That is on the {paired.rows:,} evaluation rows that they share."
    if not same_rows:
        summary += " Their own scores are of different rows, and cannot be compared."
    if paired and first.metric != second.metric:
        summary += " The two were trained for different metrics."
    for name, side in sides.items():
        if side.never_predicted:
            summary += f" The {name} never predicts {some_names(side.never_predicted)}."
    return Comparison(
        **sides,
        spec=spec_differences(first.spec, second.spec),
        rules=rule_changes(getattr(first.spec, "rules", []), getattr(second.spec, "rules", [])),
        paired=paired,
        same_rows=same_rows,
        summary=summary,
    )


def _side(run: Run) -> Side:
    return Side(id=run.id, name=run.spec.name, **vars(run.metrics))


def _summary(paired: Paired, seed_count: int) -> str:
    change = METRIC_INFO[paired.metric].describe_gain(
        paired.gain, paired.low, paired.high, "from first to second", "changes"
    )
    summary = f"{paired.finding}: {change}."
    if len(paired.seeds) < seed_count:
        # Without this note, the gain would seem to contradict the two scores, which are means over all seeds.
        summary += f" Only {len(paired.seeds)} of {seed_count} seeds could be paired."
    return summary
