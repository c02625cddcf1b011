"""Checking rules without training: against stored datasets, and before saving them."""

from fastapi.concurrency import run_in_threadpool

from lnt.spec.feedback import Feedback, FeedbackRequest
from lnt.spec.rule_sets import RuleCheck, RuleReport, RuleSetDraft, RuleSetRecord
from lnt.store import Store, datasets, rule_sets
from lnt_service import errands
from lnt_service.sidecar import Sidecar
from lnt_service.submission import resolve_rules


async def check_rules(store: Store, sidecar: Sidecar, request: RuleCheck) -> RuleReport:
    resolved = await run_in_threadpool(_resolved, store, request)
    return await sidecar.run(errands.workbenches.report, resolved, store.files.url)


def _resolved(store: Store, request: RuleCheck) -> RuleCheck:
    datasets.require(store, request.data.references)
    return resolve_rules(store, request)[0]


async def give_feedback(store: Store, sidecar: Sidecar, request: FeedbackRequest) -> Feedback:
    await run_in_threadpool(datasets.require, store, request.data.references)
    return await sidecar.run(errands.workbenches.give_feedback, request, store.files.url)


async def save_rule_set(
    store: Store, sidecar: Sidecar, name: str, draft: RuleSetDraft, created_by: str | None
) -> RuleSetRecord:
    """A rule set belongs to no table, so only its syntax can be checked."""
    await sidecar.hurry(errands.checking.check_syntax, draft.rules)
    return await run_in_threadpool(rule_sets.save, store, name, draft, created_by)
