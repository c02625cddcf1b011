"""A request for a solver-layer experiment, which learns symbols from labels that a logical theory derives from them."""

from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from lnt import limits
from lnt.spec.base import Device, Formula, Name, Request
from lnt.spec.common import BaseExperiment
from lnt.spec.data import Datasets
from lnt.spec.rules import FormulaRule

SOLVER_SECONDS = 10.0

Gradient = Literal["auto", "exact", "unsat_core", "maxsat"]
Domains = Annotated[dict[Name, Name], Field(max_length=limits.COLUMNS, examples=[{"a": "0..9", "lit": "bool[4]"}])]


class TheorySpec(Request):
    inputs: Domains = Field(description="Read by a network from the images or vectors of the same name.")
    hidden: Domains = Field({}, description="Auxiliary variables, which have no array.")
    outputs: Domains = Field(description="Found by the solver, and labeled by the arrays of the same name.")
    constraints: list[Formula] = Field([], max_length=limits.RULES)


class SolverHyperparameters(Request):
    """`epochs` and `batch_size`, if left out, are derived from the size of the data."""

    gradient: Gradient = Field("auto", description="`auto` is `exact` where that compiles, and else `unsat_core`.")
    epochs: int | None = Field(None, ge=1, le=limits.EPOCHS)
    batch_size: int | None = Field(None, ge=2, le=4_096, description="In rows.")
    learning_rate: float = Field(0.004, gt=0)
    weight_decay: float = Field(0.05, ge=0)
    augment: bool = Field(True, description="Rotate, scale and shift training images a little.")
    restarts: int = Field(4, ge=0, le=100, description="How often a collapsed training run may be restarted.")
    baseline: bool = Field(True, description="Without it a run takes half as long, and has no verdict.")
    solver_seconds: float = Field(SOLVER_SECONDS, gt=0, le=600, description="The time limit of one solver call.")
    device: Device = "cpu"


class SolverLayerExperiment(BaseExperiment):
    kind: Literal["solver_layer"] = "solver_layer"
    data: Datasets = Field(description="Each is an .npz file with an array for every input and output.")
    theory: TheorySpec
    rules: Annotated[
        Annotated[list[FormulaRule], Field(max_length=limits.RULES), Tag("<list>")] | Annotated[Name, Tag("<name>")],
        Discriminator(lambda value: "<name>" if isinstance(value, str) else "<list>"),
    ] = Field([], description="More constraints: formulas, or a rule set's name.", exclude_if=lambda rules: not rules)
    hyperparameters: SolverHyperparameters = Field(default_factory=SolverHyperparameters)

    @model_validator(mode="after")
    def _move_rules_into_the_theory(self) -> Self:
        if isinstance(self.rules, str):
            return self
        if any(rule.weight not in (0, 1) for rule in self.rules):
            raise ValueError("a constraint always holds, so its weight is 1, or 0 to leave it out")
        constraints = [*self.theory.constraints, *(rule.formula for rule in self.rules if rule.weight)]
        if not 0 < len(constraints) <= limits.RULES:
            raise ValueError(f"give from 1 to {limits.RULES:,} formulas in theory.constraints and rules together")
        self.theory, self.rules = self.theory.model_copy(update={"constraints": constraints}), []
        return self
