"""Printing metrics, experiments, sweeps, comparisons and rule sets as tables for the terminal."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from lnt.report.formatting import (
    brief,
    class_rule_cells,
    compared_scores,
    decision_text,
    effect,
    effect_range,
    flags_and_misses,
    gain,
    lift_range,
    percent,
    score,
    slice_cells,
    sweep_figures,
    times,
)
from lnt.spec.comparison import Comparison, RuleChange
from lnt.spec.metric_info import METRIC_INFO, Metric
from lnt.spec.metrics import ClassFigures, FeatureFigures, Metrics, NotableRow, RuleFigures, by_concern
from lnt.spec.records import ExperimentRecord, ExperimentSummary
from lnt.spec.rule_sets import RuleSetDiff, RuleSetSummary
from lnt.spec.sweeps import SweepRecord, SweepSummary
from lnt_service.cli.display import TextTable, print_text

_ROWS_SHOWN = 20
_ROWS_TO_LABEL = 10


def metrics(found: Metrics) -> None:
    metric = found.metric or "accuracy"
    heading = found.infos["accuracy"].heading
    accuracies = TextTable(["On test rows" if found.evaluated_on == "test" else "Out of fold"], [heading])
    for title, accuracy in {
        "Model": found.model_accuracy,
        "Baseline, without rules": found.baseline_accuracy,
        "With all columns": found.all_columns_accuracy,
        "Symbols read": found.symbol_accuracy,
        "Teacher": found.teacher_accuracy,
        f"Rules, on {percent(found.rule_coverage)} of rows": found.rule_accuracy,
        "Rules by majority vote": found.majority_vote_accuracy,
    }.items():
        if accuracy is not None:
            accuracies.add(title, percent(accuracy))
    if found.model_accuracy is not None:
        accuracies.show()
        if found.multi_label and found.rule_coverage:
            print_text("Rules count as right if all that they say is right, which is easier than an exact match.")
    _scores(found)
    if found.multi_label:
        _classes(found.classes or [])
    _slices(found)
    _logic_layer(found, metric)
    if found.features:
        _features(found.features)
    if len(shares := found.importances or {}) > 1:
        largest = (f"{name} ({percent(shares[name])})" for name in sorted(shares, key=lambda name: -shares[name])[:5])
        print_text(f"The columns that move the predictions most: {', '.join(largest)}.")
    rules(found.rules or [], found.warnings, _ROWS_SHOWN, metric)
    for region in (found.regions or [])[:1]:
        print_text(f"Where {region.when}, the model mostly says {region.model!r} and the rules {region.rules!r}.")
    if rows := [_row_name(row) for row in found.label_next or [] if row.table == "dataset"]:
        print_text(f"The rows most worth a label, counted from 1 below the header: {', '.join(rows[:_ROWS_TO_LABEL])}.")
    if found.decision:
        print_text(decision_text(found.decision, found.decision, found.multi_label))
    for curve in (found.precision_recall or [])[:1]:
        print_text(f"On validation or out-of-fold rows, the model {flags_and_misses(curve, curve.chosen)}.")
    if found.verdict:
        print_text(found.verdict.summary, "bold")


def _classes(figures: Sequence[ClassFigures]) -> None:
    listing = TextTable(["Class"], ["Threshold", "Precision", "Recall", "F1", "Rows"])
    for one in figures[:_ROWS_SHOWN]:
        listing.add(one.name, f"{one.threshold:.3g}", *map(percent, (one.precision, one.recall, one.f1)), one.support)
    listing.show()
    if len(figures) > _ROWS_SHOWN:
        print_text(f"--json has all {len(figures)} classes.")


def _slices(found: Metrics) -> None:
    if found.slices and found.metric:
        heading = f"Slice, in {found.infos[found.metric].title}"
        listing = TextTable([heading], ["Rows", "Model", "Baseline", "Gain", "95% interval", "Outcome"])
        for one in found.slices:
            listing.add(one.name, *slice_cells(one, found.metric), one.outcome)
        listing.show()


def _scores(found: Metrics) -> None:
    listing = TextTable(["Metric"], ["Model", "Baseline", "Gain", "95% interval"])
    for metric, one in (found.scores or {}).items():
        interval = None if one.low is None else f"{gain(one.low, metric)} to {gain(one.high, metric)}"
        figures = score(one.model, metric), score(one.baseline, metric), gain(one.gain, metric)
        listing.add(found.infos[metric].heading, *figures, interval)
    if found.scores:
        listing.show()


def _logic_layer(found: Metrics, metric: Metric) -> None:
    if found.model_f1 is not None:
        print_text(f"F1 over spans: {percent(found.model_f1)}, and {percent(found.baseline_f1)} without rules.")
    if found.model_violations is not None:
        print_text(
            f"Where a rule applies, the model breaks it {percent(found.model_violations)} of the time, the baseline "
            f"{percent(found.baseline_violations)} and the true labels {percent(found.label_violations)}."
        )
    if found.shares:
        listing = TextTable(["Share of labels"], ["Labeled", "Model", "Baseline", "Gain", "95% interval"])
        for one in found.shares:
            figures = score(one.model, metric), score(one.baseline, metric), gain(one.gain, metric)
            listing.add(
                f"{one.share:.0%}", one.labeled, *figures, f"{gain(one.low, metric)} to {gain(one.high, metric)}"
            )
        listing.show()


def _features(figures: Sequence[FeatureFigures]) -> None:
    used = sorted((one for one in figures if one.stability), key=lambda one: (not one.selected, -one.probability))
    listing = TextTable(["Column", "Selected"], ["Probability", "Without rules", "Stability"])
    for one in used[:_ROWS_SHOWN]:
        shares = (one.probability, one.baseline_probability, one.stability)
        listing.add(one.name, "yes" if one.selected else "no", *map(percent, shares))
    listing.show()
    print_text(
        f"{sum(one.selected for one in figures):,} of {len(figures):,} columns are selected. --json has them all."
    )


def rules(
    figures: Sequence[RuleFigures], warnings: Sequence[str], limit: int | None = None, metric: Metric = "accuracy"
) -> None:
    """Rules with problems come first. Those between classes have a table of their own."""
    shown = by_concern(figures)[:limit]
    about_rows, between = ([rule for rule in shown if (rule.hard is None) == kind] for kind in (True, False))
    _rule_table("Rule", about_rows, map(_rule_cells, about_rows), metric)
    _rule_table("Rule between classes", between, map(class_rule_cells, between), metric)
    if len(shown) < len(figures):
        print_text(f"--json has all {len(figures)} rules.")
    for warning in warnings:
        print_text(warning, "yellow")


def _rule_cells(rule: RuleFigures) -> dict[str, object]:
    return {
        "Coverage": percent(rule.coverage),
        "Conflict": percent(rule.conflict),
        "Accuracy": percent(rule.accuracy),
        "Lift": None if rule.lift is None else f"{times(rule.lift)} ({lift_range(rule)})",
        "Met": percent(rule.satisfaction),
        "Violations": percent(rule.violations),
        "Support": rule.support,
        "Weight": None if rule.learned_weight is None else f"{rule.learned_weight:.2f}",
    }


def _rule_table(
    title: str, shown: Sequence[RuleFigures], cells: Iterable[Mapping[str, object]], metric: Metric
) -> None:
    """A column that is empty for every rule is left out."""
    lines = [
        {**own, "Effect": _effect(rule, metric), "Flags": ", ".join(rule.flags) or None}
        for rule, own in zip(shown, cells, strict=True)
    ]
    if lines:
        headings = [heading for heading in lines[0] if any(line[heading] is not None for line in lines)]
        listing = TextTable([title], headings)
        for rule, line in zip(shown, lines, strict=True):
            listing.add(rule.name, *map(line.get, headings))
        listing.show()


def _effect(rule: RuleFigures, metric: Metric) -> str | None:
    interval = effect_range(rule, metric)
    return f"{effect(rule, metric)} ({interval})" if interval else effect(rule, metric)


def rule_sets(records: Sequence[RuleSetSummary]) -> None:
    listing = TextTable(["Name", "Saved", "By", "Description"], ["Rules"])
    for one in records:
        listing.add(
            one.reference,
            one.created_at and _time(one.created_at),
            one.created_by,
            brief(one.description),
            one.rule_count,
        )
    listing.show()


def experiment(record: ExperimentRecord, found: Metrics) -> None:
    print_text(f"Experiment {_title(record)}: {_status(record)}, submitted {_time(record.created_at)}", "bold")
    if record.error:
        print_text(record.error, "red")
    if found.status == "succeeded":
        metrics(found)


def experiments(records: Sequence[ExperimentSummary]) -> None:
    listing = TextTable(["Id", "Name", "Status", "Submitted"], ["Metric", "Model", "Gain", "Verdict"])
    for one in records:
        outcome = f"{one.audit_finding}, by audit" if one.audit_finding else one.outcome
        if outcome and one.never_predicted_count:
            outcome += ", never predicts a class"
        figures = METRIC_INFO[one.metric].title, score(one.model_score, one.metric), gain(one.gain, one.metric), outcome
        listing.add(one.id, one.name or one.rule_set, _status(one), _time(one.created_at), *figures)
    listing.show()


def sweep(record: SweepRecord) -> None:
    counts = ", ".join(f"{count} {status}" for status, count in record.counts if count)
    print_text(f"Sweep {_title(record)}: {_status(record)} ({counts})", "bold")
    headings = [path.split(".", 1)[-1] for path in record.grid]
    rows = record.results[:_ROWS_SHOWN]
    figures = sweep_figures(rows)
    listing = TextTable(["Rank", "Id", *headings], list(figures))
    for row, *cells in zip(rows, *figures.values(), strict=True):
        listing.add(row.rank or row.status, row.experiment, *(brief(row.values[path]) for path in record.grid), *cells)
    listing.show()
    if record.points > _ROWS_SHOWN:
        print_text(f"--json and --csv have all {record.points:,} points.")
    if failed := next((row for row in record.results if row.error), None):
        print_text(f"{record.counts.failed} failed. The first is {failed.experiment}: {failed.error}", "red")


def sweeps(records: Sequence[SweepSummary]) -> None:
    listing = TextTable(["Id", "Name", "Status", "Submitted"], ["Points", "Failed"])
    for one in records:
        listing.add(one.id, one.name, _status(one), _time(one.created_at), one.points, one.counts.failed)
    listing.show()


def comparison(found: Comparison) -> None:
    sides = (found.first, found.second)
    listing = TextTable(["", *(side.id for side in sides)])
    for title, metric, first, second in compared_scores(found):
        listing.add(title, score(first, metric), score(second, metric))
    for difference in found.spec:
        listing.add(difference.path, brief(difference.first), brief(difference.second))
    _add_rule_changes(listing, found.rules)
    listing.show()
    print_text(found.summary, "bold")


def rule_set_diff(found: RuleSetDiff) -> None:
    listing = TextTable(["", found.before or "-", found.after])
    _add_rule_changes(listing, found.rules)
    listing.show()


def _add_rule_changes(listing: TextTable, changes: Sequence[RuleChange]) -> None:
    for rule in changes:
        if rule.change == "changed":
            for field in rule.fields:
                listing.add(f"rules.{rule.name}.{field.path}", brief(field.first), brief(field.second))
        else:
            listing.add(f"rules.{rule.name}", None if rule.change == "added" else "present", rule.change)


def _row_name(row: NotableRow) -> str:
    return " ".join([str(row.row + 1), *(f"({name} {value})" for name, value in row.identifier.items())])


def _title(record: ExperimentSummary | SweepSummary) -> str:
    return f"{record.id} ({record.name})" if record.name else record.id


def _status(record: ExperimentSummary | SweepSummary) -> str:
    return f"running, {record.progress:.0%}" if record.status == "running" else record.status


def _time(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M")
