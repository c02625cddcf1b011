"""Routes for checking rules, and for saved rule sets."""

from typing import Annotated

from fastapi import APIRouter, Body, Path

from lnt.spec.base import Name
from lnt.spec.feedback import Feedback
from lnt.spec.formula_checks import AnyFeedbackRequest, AnyRuleCheck, FormulaFeedback
from lnt.spec.records import Page
from lnt.spec.rule_sets import (
    DraftOrRules,
    RuleCheckResult,
    RuleSetDiff,
    RuleSetDraft,
    RuleSetRecord,
    RuleSetSummary,
)
from lnt.store import rule_sets
from lnt_service import rule_checks
from lnt_service.api.dependencies import Caller, ServicesDep
from lnt_service.api.errors import error_responses

router = APIRouter(tags=["rules"])

_NAME = r"\w[\w. -]{0,99}"
NewName = Annotated[str, Path(pattern=f"^{_NAME}$", description="Letters, digits, spaces and `_.-`.")]
Reference = Annotated[str, Path(pattern=r"^[^\x00]*$", description="A name, or `name@version`.")]


@router.post("/rules/check", responses=error_responses(400, 413))
async def check_rules(request: Annotated[AnyRuleCheck, Body()], services: ServicesDep) -> RuleCheckResult:
    """Each rule's statistics on the training and validation rows, without training."""
    return await services.pool.run_slow(rule_checks.check_rules, services.store, request)


@router.post("/rules/feedback", responses=error_responses(400, 413))
async def give_feedback(
    request: Annotated[AnyFeedbackRequest, Body()], services: ServicesDep
) -> Feedback | FormulaFeedback:
    """Like `/rules/check`, for editors: an invalid rule gets its error message, and one rule gets sample rows."""
    return await services.pool.run_slow(rule_checks.give_feedback, services.store, request)


@router.put("/rule-sets/{name}", responses=error_responses(400, 409, 413))
async def save_rule_set(
    name: NewName, draft: Annotated[DraftOrRules, Body()], services: ServicesDep, caller: Caller
) -> RuleSetRecord:
    """Save a new version, from `{"rules": [...]}` or from the list alone."""
    draft = draft if isinstance(draft, RuleSetDraft) else RuleSetDraft(rules=draft)
    return await services.pool.run(rule_checks.save_rule_set, services.store, name, draft, caller)


@router.get("/rule-sets")
def list_rule_sets(services: ServicesDep) -> Page[RuleSetSummary]:
    """The latest version of each saved set, then the built-in ones."""
    return Page(items=rule_sets.latest_versions(services.store), next=None)


@router.get("/rule-sets/{name}", responses=error_responses(404))
def read_rule_set(name: Reference, services: ServicesDep) -> RuleSetRecord:
    return rule_sets.get(services.store, name)


@router.get("/rule-sets/{name}/versions", responses=error_responses(404))
def list_versions(name: Reference, services: ServicesDep) -> Page[RuleSetSummary]:
    """All versions of a rule set, newest first."""
    return Page(items=rule_sets.versions(services.store, name), next=None)


@router.get("/rule-sets/{name}/diff", responses=error_responses(404))
def read_diff(name: Reference, services: ServicesDep, against: Name | None = None) -> RuleSetDiff:
    """What changed since the version before, or since `against`: a version's number, or another rule set."""
    return rule_sets.diff(services.store, name, against)
