"""Checking the rules of any kind of experiment without training. For formulas, the request is the experiment itself."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Discriminator, Field, Tag

from lnt import limits
from lnt.spec.base import Request
from lnt.spec.feature_selection import FeatureSelectionExperiment
from lnt.spec.feedback import FeedbackRequest, RuleFeedback
from lnt.spec.logic_layer import LogicLayerExperiment
from lnt.spec.rule_sets import RuleCheck
from lnt.spec.solver_layer import SolverLayerExperiment

FormulaExperiment = FeatureSelectionExperiment | LogicLayerExperiment | SolverLayerExperiment


def kind_to_check(request: Any) -> str:
    """Without a kind, it is for a logic layer if it has a CoNLL file, or formulas that are not between classes."""
    if not isinstance(request, dict) or "kind" in request:
        return str(request["kind"] if isinstance(request, dict) else getattr(request, "kind", "distill"))
    data, rules = request.get("data"), request.get("rules")
    data = data if isinstance(data, dict) else {}
    fields = {name for rule in rules if isinstance(rule, dict) for name in rule} if isinstance(rules, list) else set()
    are_between_classes = data.get("multi_label") or "hard" in fields
    return "logic_layer" if "columns" in data or ("formula" in fields and not are_between_classes) else "distill"


AnyRuleCheck = Annotated[
    Annotated[RuleCheck, Tag("<distill>")]
    | Annotated[FeatureSelectionExperiment, Tag("<feature_selection>")]
    | Annotated[LogicLayerExperiment, Tag("<logic_layer>")]
    | Annotated[SolverLayerExperiment, Tag("<solver_layer>")],
    Discriminator(
        lambda request: f"<{kind_to_check(request)}>",
        custom_error_type="unknown_kind",
        custom_error_message="kind must be 'distill', 'feature_selection', 'logic_layer' or 'solver_layer'",
    ),
]


class FormulaFeedbackRequest(Request):
    """The fields are those of an experiment of this kind."""

    kind: Literal["feature_selection", "logic_layer", "solver_layer"]
    data: dict[str, Any] | None = None
    rules: list[dict[str, Any]] = Field(max_length=limits.RULES, description="They need not be valid.")
    groups: dict[str, Any] | None = None
    theory: dict[str, Any] | None = None


class FormulaFeedback(BaseModel):
    rules: list[RuleFeedback] = Field(description="One for each rule, in order. A solver layer's have no figures.")
    warnings: list[str]


def _feedback_form(request: Any) -> str:
    kind = request.get("kind") if isinstance(request, dict) else getattr(request, "kind", None)
    return "<conditions>" if kind in (None, "distill") else "<formulas>"


AnyFeedbackRequest = Annotated[
    Annotated[FeedbackRequest, Tag("<conditions>")] | Annotated[FormulaFeedbackRequest, Tag("<formulas>")],
    Discriminator(_feedback_form),
]
