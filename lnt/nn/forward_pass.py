"""One forward pass through a network, with temporary hooks that apply the rules at its named neurons."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from threading import get_ident
from typing import Any

from torch import Tensor, nn

from lnt.errors import InputError, located
from lnt.nn.hook_points import Constrain, HookPoint
from lnt.nn.softmax_interceptor import LogitTransform, SoftmaxInterceptor


class HookedForward:
    """`readers` names a rule that reads each layer, for errors."""

    def __init__(self, points: Sequence[HookPoint], constrain: Constrain, readers: Mapping[str, str]) -> None:
        self._points, self._constrain, self._readers = points, constrain, readers
        self._calls, self._softmaxes = Counter[HookPoint](), Counter[HookPoint]()
        self._inside, self._reached = set[HookPoint](), set[HookPoint]()
        self._thread = get_ident()
        self._changing = False

    def run(self, network: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        with ExitStack() as hooks:
            for point in self._points:
                hooks.enter_context(point.module.register_forward_pre_hook(self._hook(self._enter, point)))
                hooks.enter_context(point.module.register_forward_hook(self._hook(self._leave, point)))
            if any(point.needs_interceptor for point in self._points):
                hooks.enter_context(SoftmaxInterceptor(self._on_softmax))
            output = network(*args, **kwargs)
        for point in self._points:
            if point not in self._reached:
                with self._applying_rules(point):
                    softmaxes = f" and ran {self._softmaxes[point]} softmaxes" * point.at_softmax
                    raise InputError(
                        f"{point.layer.name!r} was never reached: {point.title} was called {self._calls[point]} times"
                        f"{softmaxes}, and numbers count from 0"
                    )
        return output

    def _hook(self, action: Callable[[HookPoint, Any], Any], point: HookPoint) -> Callable[..., Any]:
        """A hook that acts only in this thread, since another thread may run the same module at the same time."""
        return lambda *given: action(point, given[-1]) if get_ident() == self._thread else None

    def _enter(self, point: HookPoint, inputs: tuple[Any, ...]) -> tuple[Any, ...] | None:
        self._calls[point] += 1
        if point.neurons.call is None and self._calls[point] > 1:
            with self._applying_rules(point):
                raise InputError(
                    f"{point.title} runs more than once; say which call {point.layer.name!r} means in call="
                )
        if self._calls[point] - 1 != (point.neurons.call or 0):
            return None
        self._inside.add(point)
        if not point.at_input:
            return None
        with self._applying_rules(point):
            return point.in_logits(inputs[0], self._constrain), *inputs[1:]

    def _leave(self, point: HookPoint, output: Any) -> Any:
        if point not in self._inside:
            return None
        self._inside.remove(point)
        if point.at_softmax or point.at_input:
            return None
        with self._applying_rules(point):
            return point.in_output(output, self._constrain)

    def _on_softmax(self) -> LogitTransform | None:
        # Softmaxes that run while the rules are being applied are not the network's, so they are not counted.
        watching = [
            point for point in self._points if point.at_softmax and point in self._inside and not self._changing
        ]
        self._softmaxes.update(watching)
        due = [point for point in watching if self._softmaxes[point] - 1 == (point.neurons.softmax or 0)]
        return partial(self._transform, due) if due else None

    def _transform(self, points: Sequence[HookPoint], logits: Tensor, dimension: int | None) -> Tensor:
        for point in points:
            with self._applying_rules(point):
                logits = point.in_logits(logits, self._constrain, dimension)
        return logits

    @contextmanager
    def _applying_rules(self, point: HookPoint) -> Iterator[None]:
        self._reached.add(point)
        self._changing = True
        try:
            yield
        except InputError as error:
            rule = self._readers.get(point.layer.name)
            with located(subject=f"rule {rule!r}" if rule and not str(error).startswith("rule ") else ""):
                raise
        self._changing = False
