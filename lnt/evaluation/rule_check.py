"""Rule statistics without training."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from lnt.data.experiment_data import load_data
from lnt.data.label_sets import ask_about_several_labels, label_sets_of
from lnt.data.schema import resolve_schema
from lnt.data.table import Table
from lnt.errors import InputError
from lnt.evaluation.rule_table import rule_table
from lnt.rules.columns.binding import RuleSet, bind_rules, check_formulas
from lnt.rules.columns.expressions import truth_values
from lnt.rules.columns.firings import BoundRule, Firings, check_conclusions
from lnt.rules.mistakes import check_rules
from lnt.spec.data import Data, TableData
from lnt.spec.metrics import RuleFigures
from lnt.spec.rule_sets import RuleCheck, RuleCheckResult
from lnt.spec.rules import Rule

_CACHE_BYTES = 64 << 20
_BYTES_OF_A_RULE = 16 << 10
"""A generous estimate of the memory that a rule's text and objects take."""


@dataclass(frozen=True)
class AppliedRule:
    """One rule, with the truth of its condition on each of a checker's rows."""

    rule: BoundRule
    truth: NDArray[np.int8]
    columns: list[str]
    warnings: list[str]


class RuleChecker:
    """The training and validation rows of an experiment, to try rules on. The toy task uses those of seed 0.

    It caches recent rules, so that after an edit to one rule of a hundred only that one is evaluated again.
    """

    def __init__(self, source: Data, tables: Mapping[str, Table]) -> None:
        self._source, self._tables = source, tables
        self._profiles = {reference: table.profile for reference, table in tables.items()}
        if isinstance(source, TableData):
            ask_about_several_labels(source, self._profiles[source.dataset])
        self.schema = resolve_schema(source, self._profiles, rules=())
        self._load(())
        self._cache = LRUCache[str, AppliedRule](_CACHE_BYTES // (len(self.labels) + _BYTES_OF_A_RULE))

    def _load(self, columns: Iterable[str]) -> None:
        self.data = load_data(self._source, self.schema, self._tables, [0], columns)
        self.frame, self.labels = self.data.frame[self.data.non_test_rows], self.data.labels[self.data.non_test_rows]

    @property
    def most_bytes(self) -> float:
        """The memory that it may come to hold."""
        frames = [self.frame, self.data.frame, *(table.frame for table in self._tables.values())]
        return sum(frame.estimated_size() for frame in frames) + _CACHE_BYTES

    def apply(self, rules: Sequence[Rule]) -> list[AppliedRule | InputError]:
        """For each rule, what it says or why it does not fit the data. An error's location is inside its rule."""
        if (schema := resolve_schema(self._source, self._profiles, rules)).classes.names != self.schema.classes.names:
            self.schema = schema
            self._cache.clear()
            self._load(())
        keys = [hashlib.sha256(rule.model_dump_json().encode()).hexdigest() for rule in rules]
        results: dict[str, AppliedRule | InputError] = {key: self._cache[key] for key in keys if key in self._cache}
        new: dict[str, RuleSet] = {}
        for key, rule in zip(keys, rules, strict=True):
            if key not in results:
                try:
                    check_rules([rule], self.schema.types)
                    new[key] = bind_rules([rule], self.schema)
                except InputError as error:
                    results[key] = InputError(str(error), error.location[2:])
        if ignored := {column for bound in new.values() for column in bound.columns} - set(self.frame.columns):
            self._load([*self.frame.columns, *sorted(ignored)])
        truths = truth_values([bound.conditions[0] for bound in new.values()], self.frame)
        for (key, bound), truth in zip(new.items(), truths, strict=True):
            truth = bound.apply(self.frame).truth[0] if bound.guesses else truth.copy()
            results[key] = self._cache[key] = AppliedRule(bound.rules[0], truth, bound.columns, bound.warnings)
        return [results[key] for key in keys]

    def firings(self, applied: Sequence[AppliedRule]) -> Firings:
        check_conclusions([one.rule for one in applied])
        check_formulas([one.rule for one in applied], self.schema)
        truth = np.array([one.truth for one in applied], np.int8).reshape(len(applied), len(self.labels))
        return Firings([one.rule for one in applied], self.schema.space, truth, {})

    def table(self, firings: Firings) -> list[RuleFigures]:
        return rule_table(firings, self.data.typical_labels, self.schema.class_prior, self.data.label_sets)

    def report(self, rules: Sequence[Rule] | str) -> RuleCheckResult:
        """Raises an InputError that names the first rule that does not fit the data."""
        assert not isinstance(rules, str), "a rule set's name is resolved before its rules are checked"
        applied = []
        for index, result in enumerate(self.apply(rules)):
            if isinstance(result, InputError):
                raise InputError(str(result), ("rules", index, *result.location))
            applied.append(result)
        warnings = [warning for one in applied for warning in one.warnings]
        if isinstance(self._source, TableData):
            # The figures depend on how the labels were split, so its warnings belong with them.
            label_sets_of(self._source, self.schema.profiles, warnings)
        notices = [notice for table in self._tables.values() for notice in table.profile.notices]
        return RuleCheckResult(rules=self.table(self.firings(applied)), warnings=warnings, notices=notices)


def rule_report(request: RuleCheck, tables: Mapping[str, Table]) -> RuleCheckResult:
    return RuleChecker(request.data, tables).report(request.rules)
