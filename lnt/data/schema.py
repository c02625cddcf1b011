"""Checking a request's `data` against the profiles of its tables, and deciding each column's role."""

import json
import math
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from lnt.data.classes import Classes
from lnt.data.columns import cells
from lnt.data.columns.notation import CONVENTIONS
from lnt.data.columns.units import largest_shares, signs_of, units_of
from lnt.data.label_cells import names_in
from lnt.data.label_sets import LabelSets, label_sets_of
from lnt.data.label_space import LabelSpace
from lnt.data.labels import class_descriptions, class_shares, count_labels, resolve_classes, table_title
from lnt.data.pretrained.sources import check_encoder
from lnt.data.splits import FEWEST_TO_EVALUATE
from lnt.errors import InputError, located, nearest, unknown
from lnt.spec.data import (
    ONLY_DISTILLATION,
    ColumnProfile,
    ColumnType,
    Convention,
    Data,
    LabelChecks,
    LabelSampling,
    Leak,
    Profile,
    TableData,
    ToyData,
    spelled_as_in,
)
from lnt.spec.rules import Rule, guess_columns, named_classes


@dataclass(frozen=True)
class Schema:
    label: str
    classes: Classes
    types: dict[str, ColumnType]
    """Every column but the label."""
    features: list[str]
    profiles: Mapping[str, Profile] = field(default_factory=dict)
    """By the field of `data` that names the table."""
    declared: frozenset[str] = frozenset()
    """The columns whose type the user gave."""
    class_prior: list[float] | None = None
    label_sampling: LabelSampling | None = None
    class_descriptions: list[str] = field(default_factory=list)
    """For each class, the user's description of it, or else its name. It is empty if those are not all words."""
    encoder: str | None = None
    optional: frozenset[str] = frozenset()
    """The columns that only the training table must have."""
    label_sets: LabelSets | None = None
    """How to read the labels, if a row can have several."""
    label_columns: Sequence[str] = ()
    """The 0/1 columns that hold the labels in place of `label`."""
    leaks: Mapping[str, Leak] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def space(self) -> LabelSpace:
        return LabelSpace(len(self.classes), multi_label=self.label_sets is not None)

    def of_class(self, code: int) -> "Schema":
        """With several labels a row, one class as a problem of two."""
        name, prior = self.classes.names[code], self.class_prior and self.class_prior[code]
        classes, shares = Classes([f"not {name}", name]), [1 - prior, prior] if prior else None
        return replace(self, classes=classes, class_prior=shares, label_sets=None)

    def is_label(self, name: str) -> bool:
        """Whether a formula that reads this name would read the labels."""
        labels = (label.casefold() for label in (self.label, *self.label_columns))
        return name not in self.types and name.casefold() in labels

    @property
    def notation(self) -> list[Convention]:
        return self.profiles["dataset"].notation if self.profiles else []

    @property
    def text_features(self) -> list[str]:
        return [name for name in self.features if self.types[name] == "text"]

    @cached_property
    def _units(self) -> dict[str, dict[str, str]]:
        """By table and column. A price or a percentage has no unit where the training table gives it no sign."""
        signed = signs_of(self.notation)
        return {
            role: units_of(profile.notation)
            | {name: sign for name, sign in signs_of(profile.notation).items() if name in signed}
            for role, profile in self.profiles.items()
        }

    @cached_property
    def _largest_shares(self) -> dict[str, float]:
        return largest_shares(self.notation)

    def require(self, columns: Iterable[str]) -> None:
        """Check that every table has these columns, and that they can be read as their types."""
        for name in columns:
            for role, profile in self.profiles.items():
                if name in self.optional and spelled_as_in(profile.columns, name) not in profile.columns:
                    continue
                if problem := self._problem(name, _column(profile, name, role), role):
                    raise InputError(f"{table_title(role)}: {problem}")

    def is_readable(self, name: str) -> bool:
        """Whether `require` would accept the column."""
        try:
            self.require([name])
        except InputError:
            return False
        return True

    def _problem(self, name: str, column: ColumnProfile, role: str) -> str | None:
        type = self.types[name]
        unit = self._units[role].get(column.name)
        if type == "number" and unit and unit != self._units["dataset"].get(name):
            return f"column {name!r} is in {unit!r}, unlike that of the training table; give both the same unit"
        if not unit and (column.largest or 0) > self._largest_shares.get(name, math.inf):
            return cells.lacks_percent_sign(name, column.largest or 0)
        if role == "dataset" and column.doubt and (name not in self.declared or type in column.misfits):
            advice = f"make it a category in data.types (--set {_category_setting(name)})"
            return f"{column.doubt}. To keep its cells as written, {advice}"
        if role != "dataset" and column.doubt and type in CONVENTIONS:
            is_settled = column.two_ways == type and CONVENTIONS[type] & set(self.notation)
            return None if is_settled else column.doubt
        if cell := column.misfits.get(type):
            return column.place_of(cell) + cells.misfit(name, type, [cell]).message
        return None

    def largest(self, name: str) -> float | None:
        """The largest absolute value of a column of numbers in the training table."""
        return self.profiles["dataset"].columns[name].largest if self.profiles else None

    def categories(self, name: str) -> Collection[str] | None:
        """The values of a column in the training table, where they are few."""
        values = self.profiles["dataset"].columns[name].values if self.profiles else None
        return None if values is None else dict.fromkeys(map(cells.plain, values)).keys()

    def leaks_label(self, name: str) -> bool:
        return name in self.leaks and self.leaks[name].certain

    def misfit(self, name: str, type: ColumnType) -> str | None:
        """A cell of the training table that keeps a column from being of this type."""
        return self.profiles["dataset"].columns[name].misfits.get(type) if self.profiles else None


def resolve_schema(data: Data, profiles: Mapping[str, Profile], rules: Sequence[Rule] | str | None = None) -> Schema:
    """`profiles` holds those of the datasets that `data` names, by reference.

    `rules` are those of a distillation, which may name new classes and needs no labels. A column in which they find
    another model's output is a feature only on request, since new rows will lack it.
    """
    if isinstance(data, ToyData):
        return Schema(
            "label", Classes(["0", "1"]), {"x1": "number", "x2": "number"}, ["x1", "x2"], label_sampling="random"
        )
    with located("data"):
        by_role = {role: profiles[reference] for role, reference in data.references.items()}
        _check_formats(by_role)
        data = data.model_copy(update={"label": by_role["dataset"].label(data.label)})
        guesses, from_rules = guess_columns(rules or []), None if rules is None else named_classes(rules)
        if from_rules is not None and not count_labels(data, by_role["dataset"]):
            # Without labels, a description can stand in for a rule, so it may name a class too.
            from_rules += data.class_descriptions
        if rules is None and data.multi_label:
            raise InputError(ONLY_DISTILLATION, ("multi_label",))
        _check_label(data, by_role["dataset"], from_rules, guesses)
        _check_names(data, by_role["dataset"])
        if rules is None or count_labels(data, by_role["dataset"]) >= FEWEST_TO_EVALUATE:
            _check_groups(data, by_role["dataset"])
        if rules is None and data.chosen:
            raise InputError("data.chosen: only an experiment of the kind 'distill' takes it", ("chosen",))
        warnings: list[str] = []
        label_sets = label_sets_of(data, by_role, warnings)
        classes = resolve_classes(data, by_role, warnings, from_rules, label_sets)
        columns, labels = by_role["dataset"].columns, _label_columns(data, by_role["dataset"])
        optional = {spelled_as_in(columns, name) for name in guesses} - {*data.include, *(data.features or ())}
        data = data.model_copy(update={"ignore": [*data.ignore, *optional, *filter(None, [data.chosen])]})
        schema = Schema(
            label=data.label,
            classes=classes,
            types={name: data.types.get(name, c.type) for name, c in columns.items() if name not in labels},
            features=_features(data, by_role["dataset"], classes, warnings),
            profiles=by_role,
            declared=frozenset(data.types),
            class_prior=class_shares(data, classes),
            label_sampling=data.label_sampling,
            class_descriptions=class_descriptions(data, classes, warnings),
            encoder=None if data.encoder == "auto" else data.encoder,
            optional=frozenset(optional),
            leaks=by_role["dataset"].leaks(data.label_key),
            label_sets=label_sets,
            label_columns=data.label_columns or (),
            warnings=warnings,
        )
        _check_encoder(schema)
        _check_time(data, schema)
        schema.require(schema.features)
        return schema


def _label_columns(data: TableData, training: Profile) -> set[str]:
    return {training.label(name) for name in (data.label, *data.label_sources)}


def _category_setting(name: str) -> str:
    """The argument of `--set` that makes a column a category. A dotted path cannot hold a name with `.` or `=`."""
    if "." in name or "=" in name:
        return shlex.quote(f"data.types={json.dumps({name: 'category'}, ensure_ascii=False)}")
    return shlex.quote(f"data.types.{name}=category")


def _check_formats(by_role: Mapping[str, Profile]) -> None:
    for role, profile in by_role.items():
        if profile.holds_arrays:
            raise InputError(f"data.{role} is an .npz file, which only a 'solver_layer' experiment reads", (role,))
        if profile.longest_sentence:
            raise InputError(
                f"data.{role} is a CoNLL file; use the kind 'logic_layer', and name the file's columns in "
                'data.columns, as in ["word", "pos", "label"]',
                (role,),
            )


def _column(profile: Profile, name: str, role: str) -> ColumnProfile:
    if (name := spelled_as_in(profile.columns, name)) not in profile.columns:
        closest = nearest(name, profile.columns, cutoff=0.75)
        advice = (
            f"did you mean {closest!r}?"
            if closest
            else "add it, or have neither the model (data.ignore) nor any rule read it"
        )
        raise InputError(f"{table_title(role)} has no column {name!r}; {advice}")
    return profile.columns[name]


def _check_label(data: TableData, training: Profile, from_rules: list[str] | None, guesses: Collection[str]) -> None:
    """The label column may be absent, unless another column seems to be it. That one would leak the labels."""
    if data.label in training.columns or data.label_columns:
        return
    if data.label != "label" or nearest(data.label, training.columns, cutoff=0.75):
        raise InputError(f"data.label: {unknown('column', data.label, training.columns)}", ("label",))
    message = "data.label: no column 'label'; name the column that holds the classes in data.label (--label)"
    classes = [*(data.classes or []), *(from_rules or [])]
    if from_rules is None:
        raise InputError(message, ("label",))
    for name, column in training.columns.items():
        if name not in (*data.ignore, *guesses) and _holds_classes(column, classes):
            raise InputError(f"{message}. It seems to be {name!r}; if not, add an empty column 'label'", ("label",))
        if data.multi_label and name not in (*data.ignore, *guesses) and name in Classes(classes):
            advice = "If each class has a 0/1 column, list them in data.label_columns; if not, add an empty one 'label'"
            raise InputError(f"{message}. {advice}", ("label",))


def _holds_classes(column: ColumnProfile, classes: Sequence[str]) -> bool:
    values, named = Classes(name for cell in column.values or () for name in names_in(cell)), Classes(classes)
    return 0 < min(len(named), len(values)) <= sum(name in values for name in named.names)


def _check_names(data: TableData, training: Profile) -> None:
    named = {
        "features": data.features or [],
        "ignore": data.ignore,
        "include": data.include,
        "types": list(data.types),
        "group": [data.group] if data.group else [],
        "time": [data.time] if data.time else [],
        "chosen": [data.chosen] if data.chosen else [],
    }
    for option, names in named.items():
        for name in names:
            if name not in training.columns:
                raise InputError(f"data.{option}: {unknown('column', name, training.columns)}", (option,))
            if name in _label_columns(data, training) and option in ("features", "group", "time", "chosen"):
                raise InputError(f"data.{option}: {name!r} is the label column; remove it", (option,))
    for role in ("validation", "test"):
        if data.references.get(role) == data.dataset:
            raise InputError(f"data.{role} is the training table itself; leave it out", (role,))
    if data.test and data.references["test"] == data.references.get("validation"):
        raise InputError("data.test is also data.validation, so it would shape the model; drop one", ("test",))


def _check_groups(data: TableData, training: Profile) -> None:
    """One group to train on, and one to stand in for each of the validation and test tables that is not given."""
    if data.group is None or not count_labels(data, training):
        return
    column, needed = training.columns[data.group], 1 + (data.validation is None) + (data.test is None)
    groups = training.as_label.get(data.label_key, LabelChecks()).few_values.get(
        data.group, column.distinct + column.missing
    )
    if groups < needed:
        raise InputError(
            f"data.group: holding rows out takes {needed} groups, and column {data.group!r} makes {groups} of the "
            "labeled rows; label rows of more groups, or give validation and test tables",
            ("group",),
        )


def _check_time(data: TableData, schema: Schema) -> None:
    if not data.time:
        return
    with located("time", subject="data.time"):
        if (type := schema.types[data.time]) not in ("date", "number"):
            raise InputError(
                f"column {data.time!r} is read as {type}, which has no order; name a column of dates or numbers, "
                "or give its type in data.types"
            )
        schema.require([data.time])
        if schema.profiles["dataset"].columns[data.time].distinct < 2 and not data.test:
            raise InputError(f"column {data.time!r} has fewer than two values, so no row is later than another")


def _features(data: TableData, training: Profile, classes: Classes, warnings: list[str]) -> list[str]:
    features, left_out = [], []
    leaks, labels = training.leaks(data.label_key), _label_columns(data, training)
    for name in dict.fromkeys(data.features or training.columns):
        if name in (*labels, *data.ignore) or (name == data.group and not data.features):
            continue
        leak, is_asked_for = leaks.get(name), data.features or name in data.include
        if not training.columns[name].distinct:
            warnings.append(f"Column {name!r} is empty in the training table and is not a feature.")
        elif not is_asked_for and training.columns[name].identifier and data.types.get(name) != "text":
            left_out.append(f"Column {name!r} looks like an identifier")
        elif not is_asked_for and data.multi_label and name in classes and training.columns[name].distinct <= 2:
            left_out.append(f"Column {name!r} has the name of a class and two values, so it seems to be a label")
        elif not is_asked_for and leak and leak.certain:
            left_out.append(f"Column {name!r} {leak.how}, so it seems to give the label away")
        else:
            features.append(name)
            if leak:
                warnings.append(f"Column {name!r} {leak.how}. If it comes from the label, put it in data.ignore.")
            elif not is_asked_for and training.columns[name].in_order and name != data.time:
                warnings.append(f"Column {name!r} runs in order. If it only numbers the rows, put it in data.ignore.")
    if not features:
        causes = "".join(f" {cause}." for cause in left_out[:10])
        raise InputError(f"no column is left to learn from; name some in data.include.{causes}", ("features",))
    warnings += [f"{cause} and is not a feature. List it in data.include to use it." for cause in left_out]
    return features


def _check_encoder(schema: Schema) -> None:
    if schema.encoder:
        with located("encoder", subject="data.encoder"):
            check_encoder(schema.encoder)
            if not schema.text_features:
                raise InputError("no feature is text; mark one so in data.types, or leave the encoder out")
