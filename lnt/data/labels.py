"""Settling a task's classes from the profiles of its label columns."""

from collections import Counter
from collections.abc import Mapping

from lnt import limits
from lnt.data.classes import Classes, in_natural_order
from lnt.errors import InputError, located, nearest, unknown
from lnt.spec.data import Profile, TableData


def table_title(role: str) -> str:
    return "the training table" if role == "dataset" else f"the {role} table"


def _label_counts(label: str, profile: Profile, role: str) -> Counter[str]:
    label = profile.label(label)
    if label not in profile.columns:
        raise InputError(f"{table_title(role)} has {unknown('label column', label, profile.columns)}", (role,))
    column = profile.columns[label]
    if column.values is None or column.distinct > limits.CLASSES:
        raise InputError(
            f"the label column {label!r} has {column.distinct:,} different values, too many to be classes; "
            "name another in data.label, or group its values",
            ("label",),
        )
    if not column.values:
        raise InputError(f"{table_title(role)} has no labeled rows; fill in some cells of {label!r}", (role,))
    return Counter(column.values)


def settle_classes(data: TableData, profiles: Mapping[str, Profile], warnings: list[str]) -> Classes:
    counts = {role: _label_counts(data.label, profile, role) for role, profile in profiles.items()}
    known = counts["dataset"] + counts.get("validation", Counter())
    labeled = Classes(name for name, _ in known.most_common())
    classes = Classes([*(data.classes or []), *in_natural_order(labeled.names)])
    if len(classes) < 2:
        raise InputError(
            f"every labeled row has the class {classes.names[0]!r}; label rows of another class, "
            "or declare it in data.classes",
            ("label",),
        )
    if known.total() < 4 or counts["dataset"].total() < 2:
        raise InputError("there are too few labeled rows to train on some and check on others; label 4", ("label",))
    warnings += [
        f"Class {name!r} has no labeled row, so only rules can teach it."
        for name in classes.names
        if name not in labeled
    ]
    warnings += [
        f"The label {mark!r} counts as a class. If it marks an unlabeled row, leave those cells empty."
        for mark in ("-1", "?", "NA", "NaN", "null")
        if len(classes) > 2 and mark in labeled
    ]
    _check_test_classes(counts.get("test", Counter()), classes, warnings)
    return classes


def _check_test_classes(counts: Counter[str], classes: Classes, warnings: list[str]) -> None:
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
        warnings.append(f"Class {name!r} is only in the test table, so its {counts[name]} rows count as errors.")


def class_shares(data: TableData, classes: Classes) -> list[float] | None:
    if data.class_prior is None:
        return None
    with located("class_prior", subject="data.class_prior"):
        given = data.class_prior
        shares = dict(enumerate(given)) if isinstance(given, list) else {classes.index(n): given[n] for n in given}
        if len(shares) != len(classes):
            raise InputError(f"give one share for each of the classes {classes.names}")
    return [shares[index] / sum(shares.values()) for index in range(len(classes))]
