"""Giving an experiment's texts a pretrained encoder when the user has named none."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from lnt.data.experiment_data import ExperimentData
from lnt.data.pretrained.choosing import best_encoder
from lnt.data.pretrained.sources import EncoderUnavailableError, listed_encoders, load_encoder
from lnt.data.sentences import Corpus


def with_default_encoder(data: ExperimentData) -> ExperimentData:
    """The data with the encoder that suits its training texts, or else with a warning that says why it has none."""
    if not listed_encoders():
        return data
    if isinstance(data, Corpus):
        return _with_encoder(data, [data.sample_texts()], "The words were read by their spelling alone")
    columns = [data.reference[name] for name in data.schema.text_features]
    return _with_encoder(data, columns, "The texts were read as n-grams alone") if columns else data


def _with_encoder(data: ExperimentData, columns: Sequence[pl.Series], fallback: str) -> ExperimentData:
    try:
        if name := best_encoder(columns):
            load_encoder(name)
            return replace(data, schema=replace(data.schema, encoder=name))
        reason = "no encoder in LNT_ENCODERS knows their language. Name one in data.encoder to use it all the same"
    except EncoderUnavailableError as error:
        reason = f"lnt {error}"
    return replace(data, warnings=[*data.warnings, f"{fallback}, without a pretrained encoder, because {reason}."])
