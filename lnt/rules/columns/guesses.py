"""Rules that read another model's output from the table: its guess of the class, or its probabilities."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.classes import Classes
from lnt.data.label_cells import joined
from lnt.data.label_sets import encode_label_sets
from lnt.errors import InputError, located, nearest
from lnt.rules import syntax, writing
from lnt.rules.columns.expressions import ColumnCompiler, evaluate
from lnt.rules.columns.firings import ABSTAINS, SIDE_CODES, Floats, top_class
from lnt.spec.rules import GuessRule, ProbabilityRule

_ROUNDING = 1e-4
_MOST_SHOWN = 5

Reading = tuple[NDArray[np.int8], Floats | None]
"""A rule's row of `Firings.truth`, and its entry in `Firings.probabilities` if it has one."""


@dataclass(frozen=True)
class Guesses:
    """The rule has a side for each class, or with several labels a row, for each set of classes that is guessed."""

    classes: Classes
    """The cell that stands for each side."""
    favoured: NDArray[np.bool_]
    """Shape (sides, outcomes)."""
    guess: pl.Expr
    confidence: pl.Expr | None

    def read(self, frame: pl.DataFrame) -> Reading:
        guessed, count = self.classes.encode(frame.select(self.guess).to_series()), len(self.classes)
        if self.confidence is None:
            return _truth(guessed), None
        (confidence,) = evaluate([self.confidence], frame)
        guessed = np.where(np.isnan(confidence), ABSTAINS, guessed)
        # With less confidence than chance, a guess would argue against its class.
        confidence = np.where(guessed >= 0, np.maximum(confidence, 1 / count), 1 / count)
        is_guessed = np.arange(count)[:, None] == guessed
        return _truth(guessed), np.where(is_guessed, confidence, (1 - confidence) / (count - 1))


@dataclass(frozen=True)
class Probabilities:
    """The rule has a side for each class that it names, and a last one for all other classes if there are any."""

    favoured: NDArray[np.bool_]
    columns: list[pl.Expr]

    def read(self, frame: pl.DataFrame) -> Reading:
        given = np.array(evaluate(self.columns, frame))
        if len(given) < len(self.favoured):
            given = np.vstack([given, np.maximum(1 - given.sum(axis=0), 0)])
        total, chance = given.sum(axis=0), self.favoured.sum(axis=1, keepdims=True) / self.favoured.sum()
        probabilities = np.where(total > 0, given / np.where(total > 0, total, 1), chance)
        return _truth(top_class(probabilities / chance)), probabilities


def _truth(sides: NDArray[np.int64]) -> NDArray[np.int8]:
    return np.where(sides >= 0, SIDE_CODES[sides], 0).astype(np.int8)


def compile_guesses(rule: GuessRule, compiler: ColumnCompiler) -> Guesses:
    with located("guess"):
        guess = compiler.column(rule.guess).expression
        _check_spellings(guess.meta.output_name(), compiler)
        if compiler.schema.space.multi_label:
            return _guessed_sets(rule, guess, compiler)
    with located("confidence"):
        confidence = _probability(rule.confidence, compiler) if isinstance(rule.confidence, str) else None
    return Guesses(compiler.schema.classes, np.eye(len(compiler.schema.classes), dtype=bool), guess, confidence)


def _guessed_sets(rule: GuessRule, guess: pl.Expr, compiler: ColumnCompiler) -> Guesses:
    schema, name = compiler.schema, guess.meta.output_name()
    cells = Classes(schema.categories(name) or ())
    if isinstance(rule.confidence, str) or not 0 < len(cells) <= len(SIDE_CODES):
        raise InputError(
            f"with several labels a row, a column of guesses takes a number as its confidence, and may hold up to "
            f"{len(SIDE_CODES)} different sets; write a rule for each class, as in contains({writing.name(name)}, ...)"
        )
    assert schema.label_sets is not None
    spelled = pl.Series([joined(schema.label_sets.names(cell)) for cell in cells.names])
    codes, sets = encode_label_sets(spelled, schema.classes)
    named = np.asarray(sets[codes].any(axis=1))
    if not named.any():
        raise InputError(f"no value of column {name!r} names a class")
    favoured = np.array([schema.space.marking(classes) for classes in sets[codes][named]])
    return Guesses(Classes(compress(cells.names, named)), favoured, guess, None)


def compile_probabilities(rule: ProbabilityRule, compiler: ColumnCompiler) -> Probabilities:
    classes, space = compiler.schema.classes, compiler.schema.space
    with located("probabilities"):
        columns = {classes.index(name): _probability(column, compiler) for name, column in rule.probabilities.items()}
        if len(columns) < len(rule.probabilities):
            raise InputError("two of the names in 'probabilities' are the same class; keep one")
        if space.multi_label and len(columns) > 1:
            raise InputError("with several labels a row, each class's probability needs a rule of its own")
    named = np.array([space.marking(np.arange(len(classes)) == code) for code in columns])
    others = space.opposite(named.sum(axis=0))
    return Probabilities(np.vstack([named, others]) if others.any() else named, list(columns.values()))


def _probability(name: str, compiler: ColumnCompiler) -> pl.Expr:
    """A value outside 0 to 1 counts as missing."""
    column = compiler.expect(syntax.Name(name), "number")
    if (largest := compiler.schema.largest(column.meta.output_name()) or 0) > 1 + _ROUNDING:
        raise InputError(
            f"column {name!r} holds a number of size {largest:g}, and a probability lies between 0 and 1; "
            "convert the column, or write its percentages with a % sign"
        )
    return pl.when(column.is_between(0, 1 + _ROUNDING)).then(column.clip(0, 1))


def _check_spellings(name: str, compiler: ColumnCompiler) -> None:
    """Warn of values that name no class, and refuse a column that holds nothing else."""
    schema = compiler.schema
    values, classes = schema.categories(name), schema.classes
    if values and schema.label_sets:
        values = list(dict.fromkeys(part for cell in values for part in schema.label_sets.names(cell)))
    if values is None and schema.types[name] in ("category", "text"):
        compiler.warnings.append(f"column {name!r} has more values than there are classes, and the others abstain.")
        return
    strays = [value for value in values or () if value not in classes]
    shown = ", ".join(repr(value[:40]) for value in strays[:_MOST_SHOWN]) + ", ..." * (len(strays) > _MOST_SHOWN)
    if values is None or (strays and len(strays) == len(values)):
        advice = (
            'for a probability, write "probabilities": {"CLASS": "COLUMN"}'
            if schema.types[name] == "number"
            else f"spell them as the classes are, such as {classes.names[0]!r}"
        )
        raise InputError(f"no value of column {name!r} names a class{f' ({shown})' if strays else ''}; {advice}")
    if strays:
        closest = nearest(strays[0], classes.names, cutoff=0.75)
        hint = f" Is {strays[0][:40]!r} meant to be {closest!r}?" if closest else ""
        compiler.warnings.append(f"it abstains where column {name!r} names no class: {shown}.{hint}")
