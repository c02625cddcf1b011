"""Giving an experiment's text columns a pretrained encoder when the user has named none."""

from dataclasses import replace

from lnt.data.experiment_data import ExperimentData
from lnt.data.pretrained.choosing import best_encoder
from lnt.data.pretrained.sources import EncoderUnavailableError, listed_encoders, load_encoder


def with_default_encoder(data: ExperimentData) -> ExperimentData:
    """The data with the encoder that suits its training texts, or else with a warning that says why it has none."""
    columns = [data.reference[name] for name in data.schema.text_features]
    if not columns or not listed_encoders():
        return data
    try:
        if name := best_encoder(columns):
            load_encoder(name)
            return replace(data, schema=replace(data.schema, encoder=name))
        reason = "no encoder in LNT_ENCODERS knows their language. Name one in data.encoder to use it all the same"
    except EncoderUnavailableError as error:
        reason = f"lnt {error}"
    warning = f"The texts were read as n-grams alone, without a pretrained encoder, because {reason}."
    return replace(data, warnings=[*data.warnings, warning])
