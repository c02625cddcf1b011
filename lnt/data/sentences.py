"""Tagged sentences as the data of an experiment. Each word is a row."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.classes import UNLABELED, Classes
from lnt.data.columns import cells
from lnt.data.columns.scripts import UNSPACED
from lnt.data.experiment_data import ExperimentData
from lnt.data.pretrained.sources import check_encoder
from lnt.data.rows import read_rows
from lnt.data.schema import Schema, resolve_schema
from lnt.data.splits import Rows, Split
from lnt.data.table import Table
from lnt.data.words import column_names
from lnt.errors import InputError, located
from lnt.spec.data import SENTENCE, LabelChecks, Profile, TaggingData, by_position

_FEWEST_SENTENCES = 4
_SAMPLE_SENTENCES = 250
_USUAL_REPEATS = 0.02
"""Any text repeats a few short sentences. Past this share of the test words, they count as a leak."""


def tagging_schema(source: TaggingData, profiles: Mapping[str, Profile]) -> Schema:
    """`profiles` holds those of the files that `data` names, by reference."""
    encoder = None if source.encoder == "auto" else source.encoder
    if encoder:
        with located("data", "encoder", subject="data.encoder"):
            check_encoder(encoder)
    source = source.model_copy(update={"unlabeled": None, "encoder": None})
    with located("data"):
        named = {id: _named(profiles[id], source.columns, role) for role, id in source.references.items()}
        if (count := profiles[source.dataset].columns[SENTENCE].distinct) < _FEWEST_SENTENCES:
            raise InputError(
                f"training takes {_FEWEST_SENTENCES} sentences, and the file has {count}; "
                "put an empty line after each sentence",
                ("dataset",),
            )
    # Tags such as B-LST and I-LST are spelled nearly alike, so a new one in the test file is not taken for a typo.
    untested = (
        source.model_copy(update={"test": None}) if source.test not in (source.dataset, source.validation) else source
    )
    schema = replace(resolve_schema(untested, named), encoder=encoder)
    if source.test:
        schema = replace(schema, profiles={**schema.profiles, "test": named[source.test]})
        with located("data", "test"):
            schema.require(schema.features)
            schema.warnings.extend(
                _unseen_tag_warnings(named[source.test].columns[schema.label].values, schema.classes)
            )
    return schema


def word_column(schema: Schema) -> str:
    """The feature with the most distinct values is taken to hold the words."""
    return max(schema.features, key=lambda name: schema.profiles["dataset"].columns[name].distinct)


def unlabeled_columns(source: TaggingData, profile: Profile, schema: Schema, read: Collection[str]) -> Sequence[str]:
    """The names of the columns of `data.unlabeled`. It needs the features, and the columns that rules `read`."""
    with located("data", "unlabeled", subject="data.unlabeled"):
        if profile.longest_sentence is None:
            raise InputError("it is a table; name a CoNLL file *.conll, and one with a sentence to a line *.sentences")
        return column_names(len(profile.columns) - 1, source.columns, {*schema.features, *read}, schema.label)


def _named(profile: Profile, names: Sequence[str], role: str) -> Profile:
    if profile.longest_sentence is None:
        raise InputError(
            f"data.{role} is a table, and data.columns is for CoNLL files; name the file *.conll, or drop data.columns",
            (role,),
        )
    if len(names) != (width := len(profile.columns) - 1):
        raise InputError(f"data.columns has {len(names)} names, but data.{role} has {width} columns", ("columns",))
    given = by_position(names)
    columns = {name: profile.columns[position].model_copy(update={"name": name}) for position, name in given.items()}
    as_label = {
        given[label]: LabelChecks(giveaways={given[position]: how for position, how in found.giveaways.items()})
        for label, found in profile.as_label.items()
    }
    return Profile(rows=profile.rows, columns=columns, as_label=as_label)


def _unseen_tag_warnings(tested: Mapping[str, int] | None, classes: Classes) -> list[str]:
    unseen = Counter({tag: count for tag, count in (tested or {}).items() if tag not in classes})
    if not tested or unseen.total() > sum(tested.values()) / 2:
        raise InputError("most tags of the test file are not in the training file; give both the same tags and columns")
    named = ", ".join(map(repr, unseen))
    return [f"{unseen.total():,} test words have a tag that the training file lacks: {named}."] * bool(unseen)


@dataclass(frozen=True, kw_only=True)
class Corpus(ExperimentData):
    """The copies of a sentence form one group, so that no fold is evaluated on a sentence that it trained on."""

    sentences: NDArray[np.int64]
    """A number for the sentence of each row."""
    tags: list[str]
    """What the labels stand for: the classes, and then any tags that only the test file has."""

    @property
    def units(self) -> NDArray[np.int64]:
        return self.sentences

    def sample_texts(self) -> pl.Series:
        """Some training sentences as they would be written, with no spaces in a script that has none."""
        rows = first_sentences(self.first_split.labeled, self.sentences, _SAMPLE_SENTENCES)
        words = self.frame[word_column(self.schema)].gather(rows).cast(pl.String)
        frame = pl.DataFrame({"word": words, SENTENCE: self.sentences[rows]})
        texts = frame.group_by(SENTENCE, maintain_order=True).agg(pl.col("word").str.join(" "))["word"]
        return texts.str.replace_all(f"([{UNSPACED}]) ", "$1")


def load_corpus(
    source: TaggingData, schema: Schema, tables: Mapping[str, Table], seeds: Sequence[int], columns: Iterable[str]
) -> Corpus:
    """Gather the features, and any other `columns` that rules read."""
    types, parts = {name: schema.types[name] for name in (*schema.features, *columns)}, {}
    for role, id in source.references.items():
        if role == "unlabeled":
            names = unlabeled_columns(source, tables[id].profile, schema, types)
            parts[role] = tables[id].frame.rename(by_position(names)).select(SENTENCE, *types)
        else:
            parts[role] = tables[id].frame.rename(by_position(source.columns))
    tagged = (part.with_columns(pl.struct(SENTENCE, role=pl.lit(role))) for role, part in parts.items())
    whole = pl.concat(tagged, how="diagonal")
    sentences = whole[SENTENCE].rle_id().cast(pl.Int64).to_numpy()
    roles = np.repeat(list(parts), [part.height for part in parts.values()])
    labeled, unlabeled, validation, test = (
        np.flatnonzero(roles == role) for role in ("dataset", "unlabeled", "validation", "test")
    )
    kept = first_sentences(labeled, sentences, source.labeled) if source.labeled else labeled
    split = Split(kept, np.union1d(unlabeled, np.setdiff1d(labeled, kept)), validation, test)
    written = cells.parse(whole[schema.label], "category").drop_nulls().unique(maintain_order=True)
    tags = Classes([*schema.classes.names, *written])
    labels, frame = tags.encode(whole[schema.label]).copy(), read_rows(whole, types)
    labels[split.unlabeled] = UNLABELED
    groups = _first_copies(frame[schema.features], sentences)
    repeated = np.isin(groups[split.test], groups[split.known])
    return Corpus(
        schema=schema,
        frame=frame,
        reference=frame[np.union1d(labeled, unlabeled)],
        labels=labels,
        groups=groups,
        splits=dict.fromkeys(seeds, split),
        warnings=list(schema.warnings),
        repeated=repeated if repeated.sum() > _USUAL_REPEATS * len(repeated) else None,
        sentences=sentences,
        tags=tags.names,
    )


def first_sentences(rows: Rows, sentences: NDArray[np.integer], count: int) -> Rows:
    """The rows of the first `count` sentences in a fixed, shuffled order, so a larger count gives a superset."""
    return rows[np.isin(sentences[rows], np.random.default_rng(0).permutation(np.unique(sentences[rows]))[:count])]


def _first_copies(words: pl.DataFrame, sentences: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each row, the number of the first sentence that has the same words as its own."""
    hashed = pl.DataFrame({"word": words.hash_rows(), SENTENCE: sentences})
    keys = hashed.group_by(SENTENCE, maintain_order=True).agg("word")["word"].hash().to_numpy()
    _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
    return first[copy_of][sentences]
