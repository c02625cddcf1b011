"""Which rows an experiment learns from, and what is known of a table without opening it."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, Self, TypeVar
from unicodedata import normalize

from pydantic import BaseModel, Discriminator, Field, Tag, field_validator, model_validator

from lnt import limits
from lnt.errors import InputError
from lnt.spec.base import ClassName, ColumnName, Name, Request
from lnt.spec.reading import NO_OPTIONS, ReadOptions

T = TypeVar("T")

ColumnType = Literal["number", "category", "date", "text"]
LabelSampling = Literal["random", "by_class"]
Reference = Annotated[str, Field(min_length=1, max_length=4_096, pattern=r"^[^\x00]*$")]
Share = Annotated[float, Field(gt=0)]
ONLY_DISTILLATION = "data.multi_label: only an experiment of the kind 'distill' takes several labels a row"


class Unit(BaseModel, frozen=True):
    """What stands beside the numbers of a column, as `kg` does in `3 kg` and `$` in `$5`."""

    column: str
    symbol: str
    largest: float | None = Field(None, exclude_if=lambda value: value is None)
    """In a column of percentages, the largest absolute value, as a share."""


class LatestYear(BaseModel, frozen=True):
    """The latest year that two digits can stand for."""

    latest_year: int


class MissingWords(BaseModel, frozen=True):
    """Words that stand for an empty cell."""

    missing: tuple[str, ...]


Convention = Literal[".", ",", "day", "month", "year"] | Unit | LatestYear | MissingWords
"""Something about how a table is written: its decimal mark, what comes first in its dates, and so on."""


class ToyData(Request):
    """Points in the square [-2, 2] x [-2, 2] on either side of a curve, drawn afresh for each seed."""

    builtin: Literal["toy"] = "toy"
    labeled: int = Field(64, ge=4, le=limits.TOY_ROWS)
    unlabeled: int = Field(512, ge=0, le=limits.TOY_ROWS)
    validation: int = Field(256, ge=0, le=limits.TOY_ROWS)
    test: int = Field(512, ge=2, le=limits.TOY_ROWS)
    positive_share: float = Field(0.5, ge=0.01, le=0.99, description="The share of class 1 in every split.")

    @property
    def references(self) -> dict[str, str]:
        return {}


class Datasets(ReadOptions):
    """The tables of an experiment. The reading options apply to each of them."""

    dataset: Reference
    validation: Reference | None = None
    test: Reference | None = None
    options_for: dict[Literal["dataset", "validation", "test"], ReadOptions] = Field(
        {}, description="Reading options for one table alone.", exclude_if=lambda options: not options
    )

    @model_validator(mode="before")
    @classmethod
    def _has_several_labels_only_in_a_table(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("multi_label") and "multi_label" not in cls.model_fields:
            raise ValueError(ONLY_DISTILLATION.removeprefix("data.multi_label: "))
        return given

    def read_options(self, role: str) -> ReadOptions:
        return self.overridden_by(next((options for key, options in self.options_for.items() if key == role), None))

    def without_read_options(self) -> Self:
        """For tables that have been read with the options."""
        return self.model_copy(update=dict.fromkeys(ReadOptions.model_fields) | {"options_for": {}})

    @property
    def sources(self) -> dict[str, str]:
        """The path or id of each table in use, by the field that names it."""
        named = {"dataset": self.dataset, "validation": self.validation, "test": self.test}
        return {role: source for role, source in named.items() if source}

    @property
    def references(self) -> dict[str, str]:
        """A key for each table in use, by the field that names it.

        The key is the table's path or id. Two sheets of one workbook are told apart by their options.
        """
        return {
            role: reference if role == "dataset" or role not in self.options_for else f"{reference} as {role}"
            for role, reference in self.sources.items()
        }


@contextmanager
def naming_the_table(role: str, data: Datasets) -> Iterator[None]:
    """Add to advice about a reading option how to give it for one table, where the experiment has several."""
    try:
        yield
    except InputError as error:
        if len(data.references) == 1 or not set(error.location) & ReadOptions.model_fields.keys():
            raise
        advice = f"Such an option applies to every table. For this one alone, put it under data.options_for.{role}"
        raise InputError(f"{error}. {advice}", error.location) from None


class TableData(Datasets):
    """The user's own tables. A row whose label cell is empty is unlabeled."""

    label: ColumnName = "label"
    multi_label: bool | None = Field(
        None,
        description="Whether a row can have several labels, as in `a|b`. A label column that looks so needs an answer.",
        exclude_if=lambda given: given is None,
    )
    label_separator: str | None = Field(
        None,
        min_length=1,
        max_length=10,
        description="With `multi_label`: what separates labels besides `|`. By default the labels show it.",
        exclude_if=lambda given: given is None,
    )
    no_class: ClassName | None = Field(
        None,
        description="With `multi_label`: the word for a labeled row to which no class applies, besides `[]`.",
        exclude_if=lambda given: given is None,
    )
    label_columns: list[ColumnName] | None = Field(
        None,
        min_length=2,
        max_length=limits.CLASSES,
        description="With `multi_label`: a 0/1 column for each class, in place of `label`.",
        exclude_if=lambda given: given is None,
    )
    labeled: int | None = Field(None, ge=4, le=limits.ROWS, description="Use only this many of the training labels.")
    features: list[ColumnName] | None = Field(None, min_length=1, description="Defaults to every other column.")
    ignore: list[ColumnName] = Field([], description="Columns that rules may read but the model may not.")
    include: list[ColumnName] = Field(
        [],
        description="Columns that the model reads although they look like identifiers or leaks.",
        exclude_if=lambda names: not names,
    )
    types: dict[ColumnName, ColumnType] = Field({}, description="Overrides the detected type of a column.")
    group: ColumnName | None = Field(None, description="Rows with the same value here always share a split.")
    time: (
        Annotated[
            Annotated[ColumnName, Tag("<column>")] | Annotated[Literal[False], Tag("<off>")],
            Discriminator(lambda value: "<off>" if value is False else "<column>"),
        ]
        | None
    ) = Field(
        None,
        description="A column of dates or numbers. Each fold is evaluated with a model of earlier rows. By default, a "
        "date column is used if neighbours in time share labels; false turns that off.",
        exclude_if=lambda time: time is None,
    )
    classes: list[ClassName] | None = Field(
        None, max_length=limits.CLASSES, description="Fixes their order, and declares any without a label."
    )
    class_prior: (
        Annotated[
            Annotated[list[Share], Tag("<in order>")] | Annotated[dict[ClassName, Share], Tag("<by class>")],
            Discriminator(lambda value: "<by class>" if isinstance(value, dict) else "<in order>"),
        ]
        | None
    ) = Field(None, description="The classes' shares among the rows that the model will meet.")
    label_sampling: LabelSampling | None = Field(
        None, description="Whether the labeled rows were picked at random or by class. By default the data decide."
    )
    chosen: ColumnName | None = Field(
        None,
        description="A column that is filled in where a row was chosen for labeling, as by a model, and not drawn at "
        "random. Such rows train the model, and neither evaluate it nor count for the class shares.",
        exclude_if=lambda name: name is None,
    )
    class_descriptions: dict[ClassName, Annotated[str, Field(min_length=1, max_length=2_000)]] = Field(
        {}, max_length=limits.CLASSES, description="What each class means. A text encoder compares texts with these."
    )
    encoder: Name | None = Field(
        "auto",
        description="A pretrained sentence encoder for the text columns, or null or 'none' for no encoder. "
        "With 'auto', the automatic teacher and a tagger choose one by the language, and other methods use none.",
    )

    @field_validator("encoder")
    @classmethod
    def _none_is_null(cls, encoder: str | None) -> str | None:
        return None if encoder == "none" else encoder

    @model_validator(mode="before")
    @classmethod
    def _names_one_label_column(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("label"), list):
            raise ValueError("'label' names one column; for a 0/1 column for each class, use 'label_columns'")
        return given

    @model_validator(mode="after")
    def _suits_the_labels(self) -> Self:
        for option in ("label_separator", "no_class", "label_columns"):
            if getattr(self, option) and not self.multi_label:
                raise ValueError(f"{option!r} is for several labels a row; set 'multi_label' to true")
        if self.label_columns and (self.label_separator or self.no_class):
            raise ValueError("'label_columns' hold 0 and 1, so they take no 'label_separator' or 'no_class'")
        if len({name.casefold() for name in self.label_columns or ()}) < len(self.label_columns or ()):
            raise ValueError("a column is in 'label_columns' twice; keep one")
        return self

    @property
    def label_sources(self) -> list[str]:
        """The columns that hold the labels."""
        return self.label_columns or [self.label]

    @property
    def label_key(self) -> str:
        """Where a profile's `as_label` has the checks of these labels. Several labels are checked in another way."""
        return "|".join(["", *self.label_sources]).casefold() if self.multi_label else self.label


SENTENCE = "sentence"
"""The column of a stored CoNLL file that numbers each word's sentence, from 0."""


def by_position(names: Iterable[T]) -> dict[str, T]:
    """The stored name of each column of a CoNLL file, with the name that `names` gives it."""
    return {f"column_{position}": name for position, name in enumerate(names, start=1)}


class TaggingData(TableData):
    """The user's own CoNLL files. `labeled` counts sentences."""

    columns: list[Name] = Field(min_length=2, max_length=limits.COLUMNS, examples=[["word", "pos", "label"]])
    unlabeled: Reference | None = Field(
        None, description="More sentences, in a .conll or .sentences file.", exclude_if=lambda file: file is None
    )

    @property
    def sources(self) -> dict[str, str]:
        return super().sources | ({"unlabeled": self.unlabeled} if self.unlabeled else {})

    @model_validator(mode="after")
    def _suits_sentences(self) -> Self:
        if len(set(self.columns)) < len(self.columns) or SENTENCE in self.columns:
            raise ValueError("give each of the columns a name of its own, other than 'sentence'")
        for option, given in {"group": self.group, "time": self.time}.items():
            if given:
                raise ValueError(f"tagging takes no {option}; leave it out")
        return self


def source(data: Any) -> str:
    toy = isinstance(data, ToyData) or (
        isinstance(data, dict) and ("builtin" in data or data.keys() <= ToyData.model_fields.keys())
    )
    return "<toy>" if toy else "<table>"


Data = Annotated[Annotated[ToyData, Tag("<toy>")] | Annotated[TableData, Tag("<table>")], Discriminator(source)]


class Column(BaseModel):
    name: str
    type: ColumnType
    missing: int
    distinct: int
    shape: tuple[int, ...] | None = Field(None, description="For an array in an .npz file, the shape of one row.")


class ArrayProfile(BaseModel):
    low: float
    high: float
    whole: bool


class ColumnProfile(Column):
    values: dict[str, int] | None = None
    """Each value with its count, most frequent first, where there are few enough."""
    parts: dict[str, dict[str, int]] = {}
    """Where there are too many values, but they combine few names, as in `a|b`: by separator, the rows of each name."""
    marks: dict[str, int] = {}
    """In a column of numbers or dates, each word such as `NA` that was read as missing, with its count."""
    largest: float | None = None
    """In a column of numbers, the largest absolute value."""
    misfits: dict[ColumnType, str] = {}
    """For each type that the column cannot be read as, a cell that shows why."""
    places: dict[str, str] = {}
    """Where the cells that an error may name first stand in the file, such as `line 12`."""
    doubt: str | None = None
    """Why the column cannot be used until the user corrects it, or says how to read it."""
    two_ways: ColumnType | None = None
    """The type of its cells, if the doubt is only over which convention they follow."""
    identifier: bool = False
    in_order: bool = False
    """Its whole numbers rise or fall down the table, as both row numbers and a sorted measurement do."""
    array: ArrayProfile | None = None

    def place_of(self, cell: str) -> str:
        """The opening of an error about this cell."""
        return f"{self.places[cell]}: " if cell in self.places else ""


class Leak(BaseModel):
    """Evidence that a column leaks the label."""

    how: str
    certain: bool
    """False where a legitimate feature could look the same."""


class LabelChecks(BaseModel):
    """What would be wrong with the other columns if this one were the label."""

    giveaways: dict[str, Leak] = {}
    """The leaks by column. Stored profiles have them under this key."""
    few_values: dict[str, int] = {}
    """How many groups a column would make of the labeled rows, where those are very few."""


def spelled_as_in(names: Collection[str], name: str) -> str:
    """The one name among these that differs from `name` only in letter case or in how accents are typed, or `name`."""
    if name in names:
        return name
    alike = [other for other in names if normalize("NFC", other).casefold() == normalize("NFC", name).casefold()]
    return alike[0] if len(alike) == 1 else name


class Profile(BaseModel):
    """Enough about a table to check a request against it."""

    rows: int
    file_rows: int | None = None
    """The number of rows under the file's header, including those that hold no data."""
    columns: dict[str, ColumnProfile]
    longest_sentence: int | None = None
    """Only a CoNLL file has one. Its rows are words."""
    notation: list[Convention] = []
    """The conventions that the table follows. They resolve ambiguous cells in its test tables and in new rows."""
    as_label: dict[str, LabelChecks] = {}
    notices: list[str] = []
    """What was skipped or reinterpreted in reading the file."""
    options: ReadOptions = NO_OPTIONS
    """The reading options that the user gave."""
    used: ReadOptions = NO_OPTIONS
    """Those options, and the values that were worked out for the others."""

    file_name: str | None = None
    sha256: str | None = None
    """Of the file that a training table was read from."""
    upload_is_kept: bool = False
    """Whether the service has the uploaded file, and so can read it again with other options."""

    @property
    def identifier(self) -> str | None:
        """The first column that identifies the rows."""
        return next((column.name for column in self.columns.values() if column.identifier), None)

    def leaks(self, label: str) -> dict[str, Leak]:
        return self.as_label.get(label, LabelChecks()).giveaways

    def label(self, name: str) -> str:
        """The label column's name as this table spells it, letter case aside."""
        return spelled_as_in(self.columns, name)

    @property
    def holds_arrays(self) -> bool:
        """Whether the profile is that of an .npz file."""
        return any(column.array for column in self.columns.values())
