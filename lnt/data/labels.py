"""Determining a task's classes from the profiles of its label columns."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from lnt import limits
from lnt.data.classes import Classes, in_natural_order, merged_spellings
from lnt.data.columns.cells import NO_LABEL
from lnt.data.label_cells import names_in
from lnt.data.label_sets import LabelSets
from lnt.data.splits import FEWEST_TO_EVALUATE
from lnt.errors import InputError, located, nearest, unknown
from lnt.spec.data import ColumnProfile, Profile, TableData, TaggingData
from lnt.spec.reading import setting

_WORDS_FOR_NONE = {"none", "nil"}
_COMMON_CLASSES = {*_WORDS_FOR_NONE, "-1", "unknown", "tbd", "todo"}
"""These are common names of classes. They are doubted only on most rows of a column that has no empty cell."""
_WORD = re.compile(r"[^\W\d_]{2}")
_DIGIT_OR_SINGLE_LETTER = re.compile(r"\d|(?<![^\W_])[^\W_](?![^\W_])")


def table_title(role: str) -> str:
    return "the training table" if role == "dataset" else f"the {role} table"


def _label_counts(data: TableData, label_sets: LabelSets | None, profile: Profile, role: str) -> Counter[str]:
    if label_sets:
        with located(role, subject=table_title(role)):
            counts = label_sets.counts(profile)
            if not count_labels(data, profile):
                raise InputError(f"it has no labeled rows; fill in some cells of {data.label_sources[0]!r}")
        return counts
    label = profile.label(data.label)
    if label not in profile.columns:
        raise InputError(f"{table_title(role)} has {unknown('label column', label, profile.columns)}", (role,))
    column, declared = profile.columns[label], Classes(data.classes or [])
    if column.values is None or column.distinct > limits.CLASSES:
        raise InputError(
            f"the label column {label!r} has {column.distinct:,} different values, too many to be classes; "
            "name another in data.label, or group its values",
            ("label",),
        )
    if not column.values:
        raise InputError(f"{table_title(role)} has no labeled rows; fill in some cells of {label!r}", (role,))
    return Counter(column.values | {mark: count for mark, count in column.marks.items() if mark in declared})


def doubtful_labels(column: ColumnProfile) -> list[str]:
    """The labels that could as well mark an unlabeled row as name a class."""
    values = column.values or {}
    has_empty_cells, total = column.missing > sum(column.marks.values()), sum(values.values())
    doubtful = [
        label
        for label, count in values.items()
        if label.lower() in NO_LABEL - _COMMON_CLASSES
        or (not has_empty_cells and (label == "None" or (label.lower() in _COMMON_CLASSES and count > total / 2)))
    ]
    # Without them there must still be two classes. `+` and `-`, or 1 and -1, are plainly classes.
    doubtful = doubtful if len(Classes(values.keys() - doubtful)) >= 2 else []
    return [*doubtful, *(mark for mark in column.marks if mark.lower() in _WORDS_FOR_NONE)]


def _refuse_doubtful_labels(data: TableData, profile: Profile, role: str, settled: Classes) -> None:
    column = profile.columns[profile.label(data.label)]
    if doubtful := [label for label in doubtful_labels(column) if label not in settled]:
        classes = json.dumps([*(data.classes or []), *doubtful], ensure_ascii=False)
        raise InputError(
            f"{table_title(role)}: {column.place_of(doubtful[0])}column "
            f"{column.name!r} has {doubtful[0]!r}, which could be a class or mark an unlabeled row; "
            f"if it marks unlabeled rows, {setting('missing', doubtful)}; if it is a class, list it in "
            f"data.classes (--set {shlex.quote(f'data.classes={classes}')})",
            ("classes",),
        )


def count_labels(data: TableData, profile: Profile) -> int:
    """The number of labeled rows, or a lower bound if 0 is left empty. A table without the label column has none."""
    columns = filter(None, (profile.columns.get(profile.label(name)) for name in data.label_sources))
    return max((profile.rows - column.missing for column in columns), default=0)


def resolve_classes(
    data: TableData,
    profiles: Mapping[str, Profile],
    warnings: list[str],
    from_rules: Sequence[str] | None = None,
    label_sets: LabelSets | None = None,
) -> Classes:
    """`from_rules` has the classes that rules name. It is None for a method that cannot learn from rules alone."""
    unlabeled = from_rules is not None and not count_labels(data, profiles["dataset"]) and "validation" not in profiles
    profiles = {role: profile for role, profile in profiles.items() if role != "dataset" or not unlabeled}
    counts = {"dataset": Counter[str]()}
    counts |= {role: _label_counts(data, label_sets, profile, role) for role, profile in profiles.items()}
    # A CoNLL file has no unlabeled words, and `?` or `-` may well be a tag.
    for role in [] if isinstance(data, TaggingData) or label_sets else profiles:
        settled = Classes([*(data.classes or []), *(counts["dataset"] if role != "dataset" else [])])
        _refuse_doubtful_labels(data, profiles[role], role, settled)
    known = counts["dataset"] + counts.get("validation", Counter())
    labeled = Classes(name for name, _ in known.most_common())
    classes = Classes([*(data.classes or []), *(data.label_columns or in_natural_order(labeled.names))])
    classes = with_new_classes(classes, from_rules or [])
    if label_sets:
        _check_names_can_be_joined(classes)
    if unlabeled:
        _check_test_classes(data, counts.get("test", Counter()), classes, warnings)
        return classes
    if label_sets and len(classes) < 2:
        raise InputError("the labels name fewer than two classes; declare the others in data.classes", ("label",))
    if len(classes) < 2:
        raise InputError(
            f"every labeled row has the class {classes.names[0]!r}; label rows of another class, "
            "or declare it in data.classes",
            ("label",),
        )
    if from_rules is None and (known.total() < FEWEST_TO_EVALUATE or counts["dataset"].total() < 2):
        raise InputError("there are too few labeled rows to train on some and check on others; label 4", ("label",))
    warnings += _class_warnings(classes, labeled, data.classes or [])
    merged = merged_spellings(data.label, (name for name, _ in known.most_common()))
    warnings += [notice for notice in merged if notice not in profiles["dataset"].notices]
    _check_test_classes(data, counts.get("test", Counter()), classes, warnings)
    return classes


def _check_names_can_be_joined(classes: Classes) -> None:
    for name in classes.names:
        if names_in(name) != [name.strip()]:
            raise InputError(
                f"{name!r} cannot be a class, since '|' and brackets stand for several labels; give a list of names",
                ("classes",),
            )


def with_new_classes(classes: Classes, names: Sequence[str]) -> Classes:
    """A name that looks like a misspelling is left out, so that its rule is refused with a suggestion."""
    new: list[str] = []
    for name in names:
        if not any(_is_near_miss(name.casefold(), known.casefold()) for known in (*classes.names, *new)):
            new.append(name)
    return Classes([*classes.names, *in_natural_order(new)])


def _is_near_miss(name: str, known: str) -> bool:
    """Similar names are different classes if they have different prefixes, numbers or single letters.

    Examples are `no_stroke` and `stroke`, `inbound` and `outbound`, `grade_1` and `grade_2`, or `type_a` and `type_b`.
    """
    first, second = name, known
    while first and first[-1:] == second[-1:]:
        first, second = first[:-1], second[:-1]
    prefixes_differ = max(len(first), len(second)) > 1 and set(first).isdisjoint(second)
    codes_differ = _DIGIT_OR_SINGLE_LETTER.findall(name) != _DIGIT_OR_SINGLE_LETTER.findall(known)
    return not prefixes_differ and not codes_differ and nearest(name, [known], cutoff=0.65) is not None


def _class_warnings(classes: Classes, labeled: Classes, declared: Collection[str]) -> Iterator[str]:
    for name in classes.names:
        if name not in labeled:
            yield f"Class {name!r} has no labeled row, so only rules can teach it."
    for name in labeled.names:
        if len(classes) > 2 and name in ("-1", "None") and name not in declared:
            yield f"The label {name!r} counts as a class. If it marks an unlabeled row, leave those cells empty."


def _check_test_classes(data: TableData, counts: Counter[str], classes: Classes, warnings: list[str]) -> None:
    tested = Classes(counts)
    absent = [name for name in classes.names if name not in tested]
    for name in counts:
        if name in classes:
            continue
        if closest := nearest(name, absent, cutoff=0.8 if len(absent) < len(classes) else 0):
            raise InputError(
                f"the test table has the class {name!r} where the training table has {closest!r}; "
                "spell them alike, or declare it in data.classes",
                ("test",),
            )
        consequence = "it is not scored" if data.multi_label else f"its {counts[name]} rows count as errors"
        warnings.append(f"Class {name!r} is only in the test table, so {consequence}.")


def class_shares(data: TableData, classes: Classes) -> list[float] | None:
    if data.class_prior is None:
        return None
    with located("class_prior", subject="data.class_prior"):
        given = data.class_prior
        shares = dict(enumerate(given)) if isinstance(given, list) else {classes.index(n): given[n] for n in given}
        if len(shares) != len(classes):
            raise InputError(f"give one share for each of the classes {classes.names}")
        if data.multi_label and max(shares.values()) >= 1:
            raise InputError("with several labels a row, give the share of rows that have each class, under 1")
    total = 1 if data.multi_label else sum(shares.values())
    return [shares[index] / total for index in range(len(classes))]


def class_descriptions(data: TableData, classes: Classes, warnings: list[str]) -> list[str]:
    """The description of each class, or else its name. It is empty if one of them, such as `0`, holds no word."""
    with located("class_descriptions", subject="data.class_descriptions"):
        given = {classes.index(name): text for name, text in data.class_descriptions.items()}
    descriptions = [given.get(index, name.replace("_", " ")) for index, name in enumerate(classes.names)]
    wordless = [name for name, text in zip(classes.names, descriptions, strict=True) if not _WORD.search(text)]
    if wordless and given:
        warnings.append(f"data.class_descriptions is not used until it also describes class {wordless[0]!r} in words.")
    return [] if wordless else descriptions
