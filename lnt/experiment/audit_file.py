"""The file that holds an audit's sample, so that later changes to its experiments leave the audit as it was drawn."""

import io
import json

import polars as pl

from lnt.evaluation.audits.sampling import Sample
from lnt.experiment.predictions_file import frame_predictions, predictions_frame


def to_parquet(sample: Sample) -> bytes:
    frame = predictions_frame(sample.pair).with_columns(stratum=sample.strata, importance=sample.importance)
    about = {"metric": sample.metric, "classes": list(sample.pair.classes)}
    frame.write_parquet(file := io.BytesIO(), metadata={"lnt": json.dumps(about)})
    return file.getvalue()


def from_parquet(content: bytes) -> Sample:
    about, frame = json.loads(pl.read_parquet_metadata(io.BytesIO(content))["lnt"]), pl.read_parquet(content)
    pair = frame_predictions(frame, about["classes"])
    return Sample(about["metric"], pair, frame["stratum"].to_numpy(), frame["importance"].to_numpy())
