"""Making and changing a project's definition. Each function returns a new one, which `checked` then checks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from lnt import limits
from lnt.data.classes import Classes, in_natural_order
from lnt.data.label_sets import ask_about_several_labels, label_sets_of
from lnt.data.labels import count_labels, resolve_classes, with_new_classes
from lnt.data.schema import resolve_schema
from lnt.data.table import Table
from lnt.errors import ConflictError, InputError, NotFoundError, located, nearest, unknown
from lnt.projects.tables import as_written_by_lnt, load_table, part_of, with_columns
from lnt.rules import syntax, writing
from lnt.rules.columns.binding import bind_rules
from lnt.rules.mistakes import check_rules
from lnt.rules.parsing import parse
from lnt.spec.base import validate
from lnt.spec.data import Profile, TableData
from lnt.spec.projects import ClassChanges, ProjectChanges, ProjectRequest, RulesChange
from lnt.spec.rules import RULES, ClassRule, Rule, named_classes, with_class_names
from lnt.store import Store, datasets, rule_sets
from lnt.store.dataset_files import read_tables
from lnt.store.project_definition import Definition, ProjectClasses

_LABEL_FORM = "label", "multi_label", "label_separator", "no_class", "label_columns"
"""The fields of `data` that say how the uploads give their labels."""


def new_definition(store: Store, request: ProjectRequest) -> Definition:
    data, rules = request.data, _resolved(store, request.rules)
    table = read_dataset(store, data.dataset, "data", "dataset")
    data = data.model_copy(update={"label": table.profile.label(data.label)})
    columns = table.profile.columns
    if not data.label_columns and data.label not in columns and nearest(data.label, columns, cutoff=0.75):
        raise InputError(f"data.label: {unknown('column', data.label, columns)}", ("data", "label"))
    for name in data.label_columns or ():
        if table.profile.label(name) not in columns:
            raise InputError(f"data.label_columns: {unknown('column', name, columns)}", ("data", "label_columns"))
    ask_about_several_labels(data, table.profile)
    with located("data"):
        declared = [*(data.classes or []), *(data.label_columns or [])]
        classes = ProjectClasses(multi_label=bool(data.multi_label)).with_added(declared)
        classes = _with_classes_in(table.profile, data, classes)
    return Definition(
        name=request.name or datasets.summary(store, data.dataset).name,
        data=data,
        parts=[part_of(data.dataset, table)],
        classes=_with_named(classes, [*named_classes(rules), *data.class_descriptions]),
        metric=request.metric,
        rules=rules,
    )


def checked(store: Store, definition: Definition) -> Definition:
    """Raises an InputError unless the column choices and the rules fit the project's table."""
    data = definition.data
    for option in ("labeled", "chosen"):
        if getattr(data, option):
            raise InputError(
                f"data.{option}: a project keeps track of its labels itself; leave it out", ("data", option)
            )
    profiles, table = datasets.profiles(store, data.references), load_table(store, definition)
    schema = table.schema(definition)
    if definition.rules and len(schema.classes) < 2:
        raise InputError("rules need two classes to tell apart; list all in data.classes, or add one", ("rules",))
    check_rules(definition.rules, schema.types)
    bind_rules(definition.rules, schema)
    if data.test or data.validation:
        # These tables know the classes by the names that they had at first.
        declared = {"classes": definition.classes.spellings.names, "class_prior": None}
        as_uploaded = as_written_by_lnt(data).model_copy(update=declared | {f: getattr(data, f) for f in _LABEL_FORM})
        training = _with_one_label(table.table, definition) if data.validation else table.table
        resolve_schema(as_uploaded, profiles | {data.dataset: training.profile}, definition.rules)
    return definition


def _with_one_label(table: Table, definition: Definition) -> Table:
    """A validation table is refused beside a table without labels, and a project keeps its labels elsewhere."""
    data, names = definition.data, definition.classes.names
    label = names[0] if names and not data.label_columns else "1"
    cells = pl.Series([label]).extend_constant(None, table.frame.height - 1)
    return with_columns(table, dict.fromkeys(data.label_sources, cells))


def with_changes(definition: Definition, changes: ProjectChanges) -> Definition:
    if data := changes.data:
        for field in ("dataset", *_LABEL_FORM):
            given, fixed = (getattr(one, field) or None for one in (data, definition.data))
            if field in data.model_fields_set and given != fixed:
                raise InputError(f"data.{field}: the labels belong to it, so it cannot change", ("data", field))
        kept = {field: getattr(definition.data, field) for field in (*_LABEL_FORM, "classes")}
        classes = definition.classes.with_added(data.classes or [])
        definition = definition.model_copy(update={"data": data.model_copy(update=kept), "classes": classes})
    return definition.model_copy(update=changes.model_dump(include={"name", "metric"}, exclude_none=True))


def with_rules(store: Store, definition: Definition, change: RulesChange) -> Definition:
    """Saving the rules that the project already has changes nothing, so a repeated request is harmless."""
    if (rules := _renamed(_resolved(store, change.rules), definition.classes)) == definition.rules:
        return definition
    if change.base_version != definition.rules_version:
        raise ConflictError(
            f"these rules were edited from version {change.base_version}, and the project's are now at version "
            f"{definition.rules_version}; read those, and make your change again"
        )
    classes = _with_named(definition.classes, named_classes(rules))
    return definition.model_copy(update={"rules": rules, "rules_version": change.base_version + 1, "classes": classes})


def with_classes(definition: Definition, changes: ClassChanges) -> Definition:
    """A class gets its new name in the rules, the class prior and the descriptions too."""
    with located("rename"):
        classes = definition.classes.with_renamed(changes.rename)
    with located("add"):
        for name in changes.add:
            if name in classes.spellings and name not in Classes(classes.names):
                raise InputError(f"{name!r} was the name of the class {classes.current(name)!r}; choose another")
        classes = classes.with_added(changes.add)
    rules, data = _renamed(definition.rules, classes), definition.data
    by_class: Mapping[str, Any] = {"class_prior": data.class_prior, "class_descriptions": data.class_descriptions}
    renamed = {
        field: {classes.current(name): value for name, value in given.items()}
        for field, given in by_class.items()
        if isinstance(given, dict)
    }
    if len(classes.names) > len(definition.classes.names):
        # The given shares say nothing of a new class.
        renamed["class_prior"] = None  # type: ignore[assignment]
    changed = {"rules": rules, "rules_version": definition.rules_version + (rules != definition.rules)}
    return definition.model_copy(update={"classes": classes, "data": data.model_copy(update=renamed), **changed})


def with_rows(store: Store, definition: Definition, dataset: str) -> Definition:
    """Appending a dataset that the project already has changes nothing."""
    if any(part.dataset == dataset for part in definition.parts):
        return definition
    table = read_dataset(store, dataset, "dataset")
    for id, known in datasets.profiles(store, {id: id for id in definition.datasets}).items():
        if id == dataset or _is_same_file(known, table.profile):
            if any(part.dataset == id for part in definition.parts):
                raise InputError("the project already has the rows of that file", ("dataset",))
            raise InputError("that is the project's test or validation table, which must stay apart", ("dataset",))
    parts = [*definition.parts, part_of(dataset, table)]
    if len(parts) > limits.PROJECT_TABLES or sum(part.file_rows for part in parts) > limits.ROWS:
        raise InputError(
            f"a project holds at most {limits.PROJECT_TABLES:,} tables and {limits.ROWS:,} rows", ("dataset",)
        )
    _refuse_several_labels(table.profile, definition)
    classes = _with_classes_in(table.profile, definition.data, definition.classes)
    return definition.model_copy(update={"parts": parts, "classes": classes})


def _refuse_several_labels(profile: Profile, definition: Definition) -> None:
    data = definition.data.model_copy(update={"classes": definition.classes.spellings.names})
    try:
        ask_about_several_labels(data, profile)
    except InputError:
        raise InputError(
            f"the column {data.label!r} seems to hold several labels a row, and the project takes one; if each cell "
            "is one class, add those classes to the project first",
            ("dataset",),
        ) from None


def _is_same_file(one: Profile, other: Profile) -> bool:
    return one.sha256 is not None and (one.sha256, one.used.sheet) == (other.sha256, other.used.sheet)


def read_dataset(store: Store, id: str, *location: str) -> Table:
    try:
        datasets.summary(store, id)
    except NotFoundError as error:
        raise InputError(f"{'.'.join(location)}: {error}; {datasets.HOW_TO_UPLOAD}", location) from None
    table = read_tables(store.files, [id])[id]
    if table.profile.holds_arrays or table.profile.longest_sentence:
        raise InputError("a project labels the rows of a table, so it takes no .npz or CoNLL file", location)
    return table


def _with_classes_in(profile: Profile, data: TableData, classes: ProjectClasses) -> ProjectClasses:
    """With the classes in a table's label column. Unlike an experiment, a project may have fewer than two."""
    declared = data.model_copy(update={"classes": classes.spellings.names})
    if label_sets := label_sets_of(declared, {"dataset": profile}, []):
        counts = label_sets.counts(profile) if count_labels(data, profile) else Counter()
        return classes.with_added(in_natural_order(Classes(name for name, _ in counts.most_common()).names))
    column = profile.columns.get(profile.label(data.label))
    if column and (column.values is None or len(Classes(column.values)) > 1):
        return classes.with_added(resolve_classes(declared, {"dataset": profile}, [], ()).names)
    return classes.with_added(list(column.values or ()) if column else [])


def _with_named(classes: ProjectClasses, names: Sequence[str]) -> ProjectClasses:
    return classes.with_added(with_new_classes(classes.spellings, names).names)


def _renamed(rules: Sequence[Rule], classes: ProjectClasses) -> list[Rule]:
    """The rules with the current name of each class that was renamed."""
    renamed = [name for name in named_classes(rules) if name in Classes(classes.former)]
    return [
        rule.model_copy(update={"formula": _renamed_in(rule.formula, classes)}) if isinstance(rule, ClassRule) else rule
        for rule in with_class_names(rules, {name: classes.current(name) for name in renamed})
    ]


def _renamed_in(formula: str, classes: ProjectClasses) -> str:
    try:
        tree = parse(formula)
    except InputError:
        # `checked` reports it, with the name of its rule.
        return formula
    former, names = Classes(classes.former), (node for node in tree.walk() if isinstance(node, syntax.Name))
    renamed = [node for node in names if node.name in former and classes.current(node.name) != node.name]
    replacing = {id(node): writing.name(classes.current(node.name)) for node in renamed}
    return writing.formula(tree, replacing) if renamed else formula


def _resolved(store: Store, rules: list[Rule] | str) -> list[Rule]:
    try:
        with located("rules"):
            return validate(RULES, rule_sets.get(store, rules).as_written()) if isinstance(rules, str) else rules
    except NotFoundError as error:
        raise InputError(str(error), ("rules",)) from None
