"""Checking rules without training: against stored datasets, and before saving them. This runs in the process pool."""

from functools import partial

from cachetools import LRUCache, cached

from lnt.data.table import Table
from lnt.evaluation.feedback import feedback
from lnt.evaluation.rule_check import RuleChecker
from lnt.experiment.formula_check import formula_feedback, formula_report
from lnt.rules import mistakes
from lnt.spec.data import Data, Datasets
from lnt.spec.feedback import Feedback, FeedbackRequest
from lnt.spec.formula_checks import FormulaExperiment, FormulaFeedback, FormulaFeedbackRequest
from lnt.spec.rule_sets import RuleCheck, RuleCheckResult, RuleSetDraft, RuleSetRecord
from lnt.store import Store, datasets, rule_sets
from lnt_service.submission import resolve_rules
from lnt_service.uploads import read_table

_CACHE_BYTES = 512 << 20
"""Each process keeps this much of the tables that it checked last, because editing rules checks them many times."""


def check_rules(store: Store, request: RuleCheck | FormulaExperiment) -> RuleCheckResult:
    if not isinstance(request, RuleCheck):
        return formula_report(resolve_rules(store, request)[0], partial(_read_tables, store))
    _require_datasets(store, request.data)
    resolved, _ = resolve_rules(store, request)
    return _load_checker(store, request.data).report(resolved.rules)


def give_feedback(store: Store, request: FeedbackRequest | FormulaFeedbackRequest) -> Feedback | FormulaFeedback:
    if isinstance(request, FormulaFeedbackRequest):
        return formula_feedback(request, partial(_read_tables, store))
    _require_datasets(store, request.data)
    return feedback(_load_checker(store, request.data), request.rules, request.focus)


def _require_datasets(store: Store, data: Data) -> None:
    if isinstance(data, Datasets):
        datasets.require(store, data.sources)


@cached(
    LRUCache(_CACHE_BYTES, getsizeof=lambda checker: checker.most_bytes),
    key=lambda store, data: (store, data.model_dump_json()),
)
def _load_checker(store: Store, data: Data) -> RuleChecker:
    """A dataset never changes, but it can be deleted, so callers first check that it still exists."""
    return RuleChecker(data, _read_tables(store, data) if isinstance(data, Datasets) else {})


def _read_tables(store: Store, data: Datasets) -> dict[str, Table]:
    datasets.require(store, data.sources)
    return {
        key: read_table(store, getattr(data, role), data.read_options(role), role)
        for role, key in data.references.items()
    }


def save_rule_set(store: Store, name: str, draft: RuleSetDraft, created_by: str | None) -> RuleSetRecord:
    """A rule set belongs to no table, so its formulas are checked without their columns."""
    mistakes.check_rules(draft.rules)
    return rule_sets.save(store, name, draft, created_by)
