"""One pass through a network, with hooks at its named neurons. No hook outlives the pass."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from threading import get_ident
from typing import Any

from torch import Tensor, nn

from lnt.errors import InputError, located
from lnt.nn.sites import Constrain, Site
from lnt.nn.softmaxes import Change, Softmaxes


class Visit:
    """`readers` names a rule that reads each layer, for errors."""

    def __init__(self, sites: Sequence[Site], constrain: Constrain, readers: Mapping[str, str]) -> None:
        self._sites, self._constrain, self._readers = sites, constrain, readers
        self._calls, self._softmaxes = Counter[Site](), Counter[Site]()
        self._inside, self._reached = set[Site](), set[Site]()
        self._thread = get_ident()
        self._changing = False

    def through(self, network: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        with ExitStack() as hooks:
            for site in self._sites:
                hooks.enter_context(site.module.register_forward_pre_hook(self._hook(self._enter, site)))
                hooks.enter_context(site.module.register_forward_hook(self._hook(self._leave, site)))
            if any(site.watched for site in self._sites):
                hooks.enter_context(Softmaxes(self._meet))
            output = network(*args, **kwargs)
        for site in self._sites:
            if site not in self._reached:
                with self._at(site):
                    softmaxes = f" and ran {self._softmaxes[site]} softmaxes" * site.at_softmax
                    raise InputError(
                        f"{site.layer.name!r} was never reached: {site.title} was called {self._calls[site]} times"
                        f"{softmaxes}, and numbers count from 0"
                    )
        return output

    def _hook(self, action: Callable[[Site, Any], Any], site: Site) -> Callable[..., Any]:
        """Hooks belong to the module, so another thread's pass through it runs them too."""
        return lambda *given: action(site, given[-1]) if get_ident() == self._thread else None

    def _enter(self, site: Site, inputs: tuple[Any, ...]) -> tuple[Any, ...] | None:
        self._calls[site] += 1
        if site.neurons.call is None and self._calls[site] > 1:
            with self._at(site):
                raise InputError(f"{site.title} runs more than once; say which call {site.layer.name!r} means in call=")
        if self._calls[site] - 1 != (site.neurons.call or 0):
            return None
        self._inside.add(site)
        if not site.at_input:
            return None
        with self._at(site):
            return site.in_logits(inputs[0], self._constrain), *inputs[1:]

    def _leave(self, site: Site, output: Any) -> Any:
        if site not in self._inside:
            return None
        self._inside.remove(site)
        if site.at_softmax or site.at_input:
            return None
        with self._at(site):
            return site.in_output(output, self._constrain)

    def _meet(self) -> Change | None:
        # The rules take softmaxes of their own, which are not the network's.
        watching = [site for site in self._sites if site.at_softmax and site in self._inside and not self._changing]
        self._softmaxes.update(watching)
        due = [site for site in watching if self._softmaxes[site] - 1 == (site.neurons.softmax or 0)]
        return partial(self._change, due) if due else None

    def _change(self, sites: Sequence[Site], logits: Tensor, dimension: int | None) -> Tensor:
        for site in sites:
            with self._at(site):
                logits = site.in_logits(logits, self._constrain, dimension)
        return logits

    @contextmanager
    def _at(self, site: Site) -> Iterator[None]:
        self._reached.add(site)
        self._changing = True
        try:
            yield
        except InputError as error:
            rule = self._readers.get(site.layer.name)
            with located(subject=f"rule {rule!r}" if rule and not str(error).startswith("rule ") else ""):
                raise
        self._changing = False
