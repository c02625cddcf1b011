"""Results and progress for a person at a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from lnt.spec.metrics import Metrics

_RULES_SHOWN = 20


def console(stderr: bool = False) -> Console:
    """Users' names are printed as they are, never read as markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def progress_bar() -> Iterator[Callable[[float, object], None]]:
    terminal = console(stderr=True)
    with Progress(console=terminal, transient=True, disable=not terminal.is_terminal) as bar:
        task = bar.add_task("Training", total=1)
        yield lambda done, _: bar.update(task, completed=done)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def table(first: str, *figures: str) -> Table:
    made = Table(first, box=box.SIMPLE_HEAD)
    for heading in figures:
        made.add_column(heading, justify="right")
    return made


def show_metrics(metrics: Metrics) -> None:
    terminal = console()
    accuracies = table("On test rows" if metrics.evaluated_on == "test" else "Out of fold", "Accuracy")
    accuracies.add_row("Model", percent(metrics.model_accuracy))
    accuracies.add_row("Baseline, without rules", percent(metrics.baseline_accuracy))
    accuracies.add_row("Teacher", percent(metrics.teacher_accuracy))
    accuracies.add_row(f"Rules, on {percent(metrics.rule_coverage)} of rows", percent(metrics.rule_accuracy))
    terminal.print(accuracies)
    if metrics.rules:
        rules = table("Rule", "Coverage", "Conflict", "Accuracy", "Support", "Flags")
        worst_first = sorted(metrics.rules, key=lambda rule: (not rule.flags, rule.accuracy is None, rule.accuracy))
        for rule in worst_first[:_RULES_SHOWN]:
            shares = (percent(share) for share in (rule.coverage, rule.conflict, rule.accuracy))
            rules.add_row(rule.name, *shares, str(rule.support), ", ".join(rule.flags))
        if len(metrics.rules) > _RULES_SHOWN:
            rules.caption = f"--json has all {len(metrics.rules)} rules"
        terminal.print(rules)
    for warning in metrics.warnings:
        terminal.print(warning, style="yellow")
    if metrics.verdict:
        terminal.print(metrics.verdict.summary, style="bold")
