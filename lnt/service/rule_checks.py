"""Checking rules without training: against stored datasets, which the sidecar reads, and before saving them."""

from fastapi.concurrency import run_in_threadpool

from lnt.errors import located
from lnt.rules.parsing import parse
from lnt.service.sidecar import Sidecar
from lnt.service.submission import resolve_rules
from lnt.spec.rule_sets import RuleCheck, RuleReport, RuleSetDraft, RuleSetRecord
from lnt.spec.rules import ConditionalRule
from lnt.store import Store, datasets, rule_sets
from lnt.store.datasets import read_tables
from lnt.store.files import Files


async def check_rules(store: Store, sidecar: Sidecar, request: RuleCheck) -> RuleReport:
    return await sidecar.run(_report, await run_in_threadpool(_resolved, store, request), store.files.url)


def _resolved(store: Store, request: RuleCheck) -> RuleCheck:
    datasets.profiles(store, request.data.references)
    return resolve_rules(store, request)[0]


def _report(request: RuleCheck, storage_url: str) -> RuleReport:
    # Imported in the sidecar alone, as it brings SciPy.
    from lnt.evaluation.rule_check import rule_report

    return rule_report(request, read_tables(Files(storage_url), request.data.references.values()))


def save_rule_set(store: Store, name: str, draft: RuleSetDraft, created_by: str | None) -> RuleSetRecord:
    """A rule set belongs to no table, so only its syntax can be checked."""
    for index, rule in enumerate(draft.rules):
        if isinstance(rule, ConditionalRule):
            with located("rules", index, "when", subject=f"rule {rule.name!r}"):
                parse(rule.when)
    return rule_sets.save(store, name, draft, created_by)
