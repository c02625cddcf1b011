"""Checking requests without reading their tables. One regular expression can take 40 MB to compile."""

from collections.abc import Sequence

from lnt import methods
from lnt.errors import located
from lnt.rules.parsing import parse
from lnt.spec.distill import DistillExperiment
from lnt.spec.experiment import Experiment
from lnt.spec.rules import ConditionalRule, Rule
from lnt.store import Store, datasets


def check_experiment(store: Store, spec: Experiment) -> None:
    methods.check(spec, datasets.profiles(store, spec.data.references))


def check_syntax(rules: Sequence[Rule]) -> None:
    for index, rule in enumerate(rules):
        if isinstance(rule, ConditionalRule):
            with located("rules", index, "when", subject=f"rule {rule.name!r}"):
                parse(rule.when)


def warm_up() -> None:
    """Import what a check needs and build the parser, so that the first request waits for neither."""
    methods.check(DistillExperiment(rules=[ConditionalRule(when="x1 > 0", then="1")]), {})
