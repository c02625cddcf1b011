"""`Constrained`, which wraps any torch module so that rules change the logits of its named neurons."""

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
from lnt.nn.forward_pass import HookedForward
from lnt.nn.hook_points import HookPoint
from lnt.nn.neurons import Neurons, Predicate, as_axes
from lnt.rules.logic.network import LogicNetwork, Run
from lnt.rules.logic.planning import compile_rules
from lnt.rules.logic.strengths import Strengths, choose_strengths
from lnt.rules.mistakes import check_rules
from lnt.spec.base import Request, validate
from lnt.spec.files import with_rules
from lnt.spec.logic_layer import LogicRules

_INITIAL_RHO = 1.0


class _Arguments(Request):
    rules: LogicRules


@dataclass(frozen=True)
class Violations:
    """A rule's number of instances, how many of them met its condition, and how many of those broke its conclusion."""

    instances: float
    fired: float
    broken: float

    @property
    def rate(self) -> float | None:
        return self.broken / self.fired if self.fired else None


class Constrained(nn.Module):
    """Runs `network` with rules added to the logits of its named layers. Inputs and outputs are the network's.

    A layer computes g(Wx + rho d(z)), where d(z) is the degree to which a rule's condition holds and rho is its
    strength.

    `rules` is a list or the path of one. `neurons` are in the order in which the network computes them. `masks` has,
    for each padded axis, a function of the network's arguments that is false on padding, in shape (rows, positions).
    The wrapper shares the network's weights, and calling the network directly applies no rules.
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
        self._rules = validate(TypeAdapter(_Arguments), with_rules({"rules": rules}, Path())).rules
        check_rules(self._rules)
        self._predicates, self._masks, self._points = dict(predicates or {}), dict(masks or {}), []
        if not neurons:
            raise InputError("name the neurons that the rules act on")
        for given, kind in ((neurons, Neurons), (self._predicates, Predicate)):
            for name in (name for name, declared in given.items() if not isinstance(declared, kind)):
                raise InputError(f"{name!r} is a {type(given[name]).__name__}; wrap it in {kind.__name__}(...)")
        for name, declared in neurons.items():
            with located("neurons", name, subject=f"neurons {name!r}"):
                self._points.append(HookPoint(name, declared, network))
        layers = [point.layer for point in self._points]
        axes = {name: as_axes(predicate.axes) for name, predicate in self._predicates.items()}
        known = {axis for names in [*axes.values(), *(layer.axes for layer in layers)] for axis in names}
        for axis in self._masks.keys() - known:
            raise InputError(f"masks: {unknown('axis', axis, known)}")
        formulas = {str(rule.name): rule.formula for rule in self._rules}
        plan = compile_rules(formulas, layers, predicates=axes, unpadded=known - self._masks.keys())

        self.logic = LogicNetwork(plan)
        self.strengths = Strengths(
            [_INITIAL_RHO if isinstance(rule.rho, str) else rule.rho for rule in self._rules],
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
        """The rules that are applied as contrapositives, since the network computes their conclusions first."""
        return self.logic.plan.contrapositives

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._forward(*args, **kwargs)[0]

    def set_rho(self, values: Mapping[str, float]) -> None:
        """Set the strengths of some rules, by name. A learned rho continues training from its new value."""
        names = self.logic.plan.rules
        for name, value in values.items():
            if name not in names:
                raise InputError(unknown("rule", name, names))
            if not 0 <= value < torch.inf:
                raise InputError(f"rule {name!r}: rho must be a number from 0 up, not {value}")
        self.strengths.set({names.index(name): value for name, value in values.items()})

    def choose_rho(
        self, score: Callable[[Self], float | Tensor], candidates: Sequence[float] = (0, 1, 2, 4, 8)
    ) -> None:
        """Give each rule whose rho is `auto` the candidate that does best. Score on validation data; higher is better.

        `score` gets a copy of this module for each trial, which it may train first. It should return a score for
        each row, so that a rule whose gain is within the noise of those rows can be turned off.
        """
        free = [index for index, rule in enumerate(self._rules) if rule.rho == "auto"]

        def named(values: Sequence[float]) -> dict[str, float]:
            return {self.logic.plan.rules[index]: values[index] for index in free}

        def trial(values: list[float]) -> float | Tensor:
            copy = deepcopy(self)
            copy.set_rho(named(values))
            return score(copy)

        self.set_rho(named(choose_strengths(trial, list(self.rho.values()), free, candidates)))

    def activations(self, *args: Any, **kwargs: Any) -> dict[str, Tensor]:
        """Each named layer's degrees of truth on a batch, after the rules."""
        run = self._forward(*args, **kwargs)[1]
        return {name: run.activations(name) for name in self.logic.indices}

    @torch.no_grad()
    def violations(self, *args: Any, **kwargs: Any) -> dict[str, Violations]:
        """Count each rule's violations on a batch. A softmax is judged by its argmax, and a sigmoid against 0.5."""
        run = self._forward(*args, **kwargs)[1]
        counts = run.count({name: run.decisions(name) for name in self.logic.indices})
        totals = torch.stack([counts.instances, counts.fired, counts.broken], dim=2).sum(dim=0).tolist()
        return {
            name: Violations(*totals_of_rule)
            for name, totals_of_rule in zip(self.logic.plan.rules, totals, strict=True)
        }

    def _forward(self, /, *args: Any, **kwargs: Any) -> tuple[Any, Run]:
        readers = self.logic.plan.readers
        passed = {
            name: kwargs.pop(name, None) for name, predicate in self._predicates.items() if predicate.function is None
        }
        predicates = {}
        for name, predicate in self._predicates.items():
            if name in readers:
                value = passed[name] if predicate.function is None else predicate.function(*args, **kwargs)
                with located(subject=f"rule {readers[name]!r}"):
                    predicates[name] = _truths(name, value)
        masks = {axis: torch.as_tensor(mask(*args, **kwargs)).bool() for axis, mask in self._masks.items()}
        run, rho = self.logic.start(predicates=predicates, masks=masks), self.strengths() * self.weights

        def constrain(name: str, logits: Tensor) -> Tensor:
            # A conjunction subtracts large sums from each other, which is too imprecise in mixed precision.
            with nullcontext() if logits.is_meta else torch.autocast(logits.device.type, enabled=False):
                return run.constrain(name, logits, rho)

        return HookedForward(self._points, constrain, readers).run(self.network, *args, **kwargs), run


def _truths(name: str, value: Any) -> Tensor:
    if value is None:
        raise InputError(f"the predicate {name!r} has no value; pass {name}=..., or have its function return one")
    truths = torch.as_tensor(value)
    if truths.dtype != torch.bool and ((truths < 0) | (truths > 1)).any():
        raise InputError(f"the predicate {name!r} has values outside 0 to 1; compare it with a threshold, or clamp it")
    return truths
