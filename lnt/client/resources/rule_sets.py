"""The client's methods for checking rules and for saved sets of them."""

from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from lnt.client.resources.base import BaseClient, Rules
from lnt.spec.files import read_rules
from lnt.spec.records import Page
from lnt.spec.rule_sets import RuleCheckResult, RuleSetDiff, RuleSetRecord, RuleSetSummary


class RuleSets(BaseClient):
    def check_rules(self, data: Mapping[str, Any], rules: Rules, **fields: Any) -> RuleCheckResult:
        """Each rule's statistics, without training. The arguments, such as `kind`, are as in a spec."""
        with self._local_files(Path()) as local:
            answer = self._send("POST", "rules", "check", body=local.resolve({"data": data, "rules": rules} | fields))
        self._discard(local)
        return RuleCheckResult.model_validate_json(answer)

    def save_rule_set(
        self, name: str, rules: Rules, description: str | None = None, base_version: int | None = None
    ) -> RuleSetRecord:
        """Save a list of rules, or those in a file, as the next version under a name.

        With `base_version`, nothing is saved if someone has saved a later version than that one.
        """
        draft = {"rules": read_rules(Path(rules)) if isinstance(rules, str | PathLike) else rules}
        answer = self._send(
            "PUT", "rule-sets", name, body=draft | {"description": description, "base_version": base_version}
        )
        return RuleSetRecord.model_validate_json(answer)

    def rule_set(self, reference: str) -> RuleSetRecord:
        """By `name`, or by `name@version`."""
        return self._read(RuleSetRecord, "rule-sets", reference)

    def rule_set_versions(self, name: str) -> list[RuleSetSummary]:
        """Newest first, each with its author and date."""
        return self._read(Page[RuleSetSummary], "rule-sets", name, "versions").items

    def rule_set_diff(self, reference: str, against: str | None = None) -> RuleSetDiff:
        """What changed since the version before, or since `against`: a version's number, or another rule set."""
        return self._read(RuleSetDiff, "rule-sets", reference, "diff", against=against)

    def rule_sets(self) -> Iterator[RuleSetSummary]:
        return self._listing(Page[RuleSetSummary], "rule-sets", {})
