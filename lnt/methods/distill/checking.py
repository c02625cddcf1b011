"""Refusing a distillation request that cannot run."""

from collections.abc import Mapping

from lnt.data.schema import Schema, resolve_schema
from lnt.errors import InputError
from lnt.rules.binding import RuleSet, bind_rules
from lnt.spec.data import Profile, TableData
from lnt.spec.distill import DistillExperiment


def check(spec: DistillExperiment, profiles: Mapping[str, Profile]) -> tuple[Schema, RuleSet]:
    assert not isinstance(spec.rules, str), "a rule set's name is resolved before an experiment is checked"
    schema = resolve_schema(spec.data, profiles)
    if isinstance(spec.data, TableData):
        _check_groups(spec.data, profiles[spec.data.dataset])
    return schema, bind_rules(spec.rules, schema)


def _check_groups(data: TableData, training: Profile) -> None:
    """One group to train on, and one to stand in for each of the validation and test tables that is not given."""
    if data.group is None:
        return
    column, needed = training.columns[data.group], 1 + (data.validation is None) + (data.test is None)
    if (groups := column.distinct + column.missing) < needed:
        raise InputError(
            f"data.group: holding rows out takes {needed} groups, and column {data.group!r} makes {groups}; "
            "name a finer column, or give validation and test tables",
            ("data", "group"),
        )
