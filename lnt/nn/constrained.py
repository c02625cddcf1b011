"""Any torch module, with rules acting on its neurons."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import TypeAdapter
from torch import Tensor, nn

from lnt.errors import InputError, located, unknown
from lnt.nn.naming import Neurons, Predicate, as_axes
from lnt.nn.sites import Site
from lnt.nn.visiting import Visit
from lnt.rules.logic.network import LogicNetwork, Run
from lnt.rules.logic.planning import compile_rules
from lnt.rules.logic.strengths import Strengths, choose_strengths
from lnt.rules.mistakes import check_rules
from lnt.spec.base import Request, validate
from lnt.spec.files import with_rules
from lnt.spec.logic_rules import LogicRules

_FIRST_RHO = 1.0


class _Knowledge(Request):
    rules: LogicRules


@dataclass(frozen=True)
class Violations:
    """Of the instances of a rule, how many met its condition, and how many of those went against its conclusion."""

    instances: float
    fired: float
    broken: float

    @property
    def rate(self) -> float | None:
        return self.broken / self.fired if self.fired else None


class Constrained(nn.Module):
    """Runs `network` so that each named layer computes g(Wx + rho d(z)). It takes and gives what the network does.

    `rules` is a list or the path of one. `neurons` are in the order in which the network computes them. `masks` has,
    for each padded axis, a function of the network's arguments that is true at real positions, in shape
    (rows, positions). The two share their weights, but the network by itself stays free of the rules.
    """

    weights: Tensor

    def __init__(
        self,
        network: nn.Module,
        rules: Any,
        neurons: Mapping[str, Neurons],
        *,
        predicates: Mapping[str, Predicate] | None = None,
        masks: Mapping[str, Callable[..., Tensor]] | None = None,
    ) -> None:
        super().__init__()
        self.network = network
        self._rules = validate(TypeAdapter(_Knowledge), with_rules({"rules": rules}, Path())).rules
        check_rules(self._rules)
        self._predicates, self._masks, self._sites = dict(predicates or {}), dict(masks or {}), []
        if not neurons:
            raise InputError("name the neurons that the rules act on")
        for given, kind in ((neurons, Neurons), (self._predicates, Predicate)):
            for name in (name for name, own in given.items() if not isinstance(own, kind)):
                raise InputError(f"{name!r} is a {type(given[name]).__name__}; wrap it in {kind.__name__}(...)")
        for name, own in neurons.items():
            with located("neurons", name, subject=f"neurons {name!r}"):
                self._sites.append(Site(name, own, network))
        layers = [site.layer for site in self._sites]
        axes = {name: as_axes(predicate.axes) for name, predicate in self._predicates.items()}
        known = {axis for own in [*axes.values(), *(layer.axes for layer in layers)] for axis in own}
        for axis in self._masks.keys() - known:
            raise InputError(f"masks: {unknown('axis', axis, known)}")
        formulas = {str(rule.name): rule.formula for rule in self._rules}
        plan = compile_rules(formulas, layers, predicates=axes, unpadded=known - self._masks.keys())

        self.logic = LogicNetwork(plan)
        self.strengths = Strengths(
            [_FIRST_RHO if isinstance(rule.rho, str) else rule.rho for rule in self._rules],
            [rule.rho == "learned" for rule in self._rules],
        )
        self.register_buffer("weights", torch.tensor([rule.weight for rule in self._rules]), persistent=False)
        if (first := next(network.parameters(), None)) is not None:
            for part in (self.logic, self.strengths):
                part.to(first.device, torch.promote_types(first.dtype, torch.float32))
            self.weights = self.weights.to(first.device)
        functions = [predicate.function for predicate in self._predicates.values()]
        self.predicates = nn.ModuleList(function for function in functions if isinstance(function, nn.Module))
        self.training = network.training

    @property
    def rho(self) -> dict[str, float]:
        return dict(zip(self.logic.plan.rules, self.strengths().tolist(), strict=True))

    @property
    def contrapositives(self) -> list[str]:
        """The rules that act on their conditions, because their conclusions are settled first."""
        return self.logic.plan.contrapositives

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._pass(*args, **kwargs)[0]

    def set_rho(self, values: Mapping[str, float]) -> None:
        """For some rules, by name. A learned rho goes on from there."""
        names = self.logic.plan.rules
        for name, value in values.items():
            if name not in names:
                raise InputError(unknown("rule", name, names))
            if not 0 <= value < torch.inf:
                raise InputError(f"rule {name!r}: rho must be a number from 0 up, not {value}")
        self.strengths.set({names.index(name): value for name, value in values.items()})

    def choose_rho(self, score: Callable[[Self], float], candidates: Sequence[float] = (0, 1, 2, 4, 8)) -> None:
        """Give each rule whose rho is `auto` the candidate that does best. Score on validation data; higher is better.

        `score` gets a copy of this module for each trial, which it may train first.
        """
        free = [index for index, rule in enumerate(self._rules) if rule.rho == "auto"]

        def named(values: Sequence[float]) -> dict[str, float]:
            return {self.logic.plan.rules[index]: values[index] for index in free}

        def trial(values: list[float]) -> float:
            copy = deepcopy(self)
            copy.set_rho(named(values))
            return float(score(copy))

        self.set_rho(named(choose_strengths(trial, list(self.rho.values()), free, candidates)))

    def activations(self, *args: Any, **kwargs: Any) -> dict[str, Tensor]:
        """Each named layer's degrees of truth on a batch, after the rules."""
        run = self._pass(*args, **kwargs)[1]
        return {name: run.activations(name) for name in self.logic.indices}

    @torch.no_grad()
    def violations(self, *args: Any, **kwargs: Any) -> dict[str, Violations]:
        """On a batch, judged by the network's decisions: the top of each softmax, and each sigmoid against a half."""
        run = self._pass(*args, **kwargs)[1]
        tally = run.count({name: run.decisions(name) for name in self.logic.indices})
        totals = torch.stack([tally.instances, tally.fired, tally.broken], dim=2).sum(dim=0).tolist()
        return {name: Violations(*own) for name, own in zip(self.logic.plan.rules, totals, strict=True)}

    def _pass(self, /, *args: Any, **kwargs: Any) -> tuple[Any, Run]:
        readers = self.logic.plan.readers
        passed = {name: kwargs.pop(name, None) for name, own in self._predicates.items() if own.function is None}
        predicates = {}
        for name, own in self._predicates.items():
            if name in readers:
                value = passed[name] if own.function is None else own.function(*args, **kwargs)
                with located(subject=f"rule {readers[name]!r}"):
                    predicates[name] = _truths(name, value)
        masks = {axis: torch.as_tensor(mask(*args, **kwargs)).bool() for axis, mask in self._masks.items()}
        run, rho = self.logic.start(predicates=predicates, masks=masks), self.strengths() * self.weights

        def constrain(name: str, logits: Tensor) -> Tensor:
            # A conjunction is a small difference of large sums, which mixed precision would blur.
            with nullcontext() if logits.is_meta else torch.autocast(logits.device.type, enabled=False):
                return run.constrain(name, logits, rho)

        return Visit(self._sites, constrain, readers).through(self.network, *args, **kwargs), run


def _truths(name: str, value: Any) -> Tensor:
    if value is None:
        raise InputError(f"the predicate {name!r} has no value; pass {name}=..., or have its function return one")
    truths = torch.as_tensor(value)
    if truths.dtype != torch.bool and ((truths < 0) | (truths > 1)).any():
        raise InputError(f"the predicate {name!r} has values outside 0 to 1; compare it with a threshold, or clamp it")
    return truths
