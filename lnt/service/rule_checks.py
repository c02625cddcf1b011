"""Checking rules without training: against stored datasets, which the sidecar reads, and before saving them."""

from typing import TYPE_CHECKING

from cachetools import LRUCache, cached
from fastapi.concurrency import run_in_threadpool

from lnt.errors import located
from lnt.rules.parsing import parse
from lnt.service.sidecar import Sidecar
from lnt.service.submission import resolve_rules
from lnt.spec.data import Data
from lnt.spec.feedback import Feedback, FeedbackRequest
from lnt.spec.rule_sets import RuleCheck, RuleReport, RuleSetDraft, RuleSetRecord
from lnt.spec.rules import ConditionalRule
from lnt.store import Store, datasets, rule_sets
from lnt.store.datasets import read_tables
from lnt.store.files import Files

# What evaluates rules is imported in the sidecar alone, as it brings SciPy.
if TYPE_CHECKING:
    from lnt.evaluation.rule_check import Workbench

_KEPT_BYTES = 512 << 20
"""For the workbenches of one sidecar process. One that is larger than this is made afresh each time."""


async def check_rules(store: Store, sidecar: Sidecar, request: RuleCheck) -> RuleReport:
    return await sidecar.run(_report, await run_in_threadpool(_resolved, store, request), store.files.url)


def _resolved(store: Store, request: RuleCheck) -> RuleCheck:
    datasets.profiles(store, request.data.references)
    return resolve_rules(store, request)[0]


def _report(request: RuleCheck, storage_url: str) -> RuleReport:
    return _workbench(request.data, storage_url).report(request.rules)


async def give_feedback(store: Store, sidecar: Sidecar, request: FeedbackRequest) -> Feedback:
    await run_in_threadpool(datasets.profiles, store, request.data.references)
    return await sidecar.run(_feedback, request, store.files.url)


def _feedback(request: FeedbackRequest, storage_url: str) -> Feedback:
    from lnt.evaluation.feedback import feedback

    return feedback(_workbench(request.data, storage_url), request.rules, request.focus)


@cached(LRUCache(_KEPT_BYTES, lambda bench: bench.most_bytes), key=lambda data, url: (data.model_dump_json(), url))
def _workbench(data: Data, storage_url: str) -> "Workbench":
    """Datasets never change, and the API has just seen that these still exist."""
    from lnt.evaluation.rule_check import Workbench

    return Workbench(data, read_tables(Files(storage_url), data.references.values()))


def save_rule_set(store: Store, name: str, draft: RuleSetDraft, created_by: str | None) -> RuleSetRecord:
    """A rule set belongs to no table, so only its syntax can be checked."""
    for index, rule in enumerate(draft.rules):
        if isinstance(rule, ConditionalRule):
            with located("rules", index, "when", subject=f"rule {rule.name!r}"):
                parse(rule.when)
    return rule_sets.save(store, name, draft, created_by)
