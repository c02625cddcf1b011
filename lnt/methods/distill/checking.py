"""Refusing a distillation request that cannot run."""

from collections.abc import Mapping

from lnt.data.schema import Schema, resolve_schema
from lnt.rules.binding import RuleSet, bind_rules
from lnt.spec.data import Profile
from lnt.spec.distill import DistillExperiment


def check(spec: DistillExperiment, profiles: Mapping[str, Profile]) -> tuple[Schema, RuleSet]:
    assert not isinstance(spec.rules, str), "a rule set's name is resolved before an experiment is checked"
    schema = resolve_schema(spec.data, profiles)
    return schema, bind_rules(spec.rules, schema)
