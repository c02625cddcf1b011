"""The container of every model file: a zip of one JSON manifest, one set of safetensors, and optional members."""

import io
import re
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import IO, Any, Literal, Self, TypeVar

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json, to_json

from lnt import limits
from lnt.errors import InputError
from lnt.evaluation.decisions import DecisionRule
from lnt.evaluation.thresholds import ThresholdRule
from lnt.models.training_summary import TrainingSummary

_MANIFEST, _WEIGHTS, _PROVENANCE = "model.json", "weights.safetensors", "provenance.json"
_ENCODER = re.compile(r"encoders/([0-9a-f]{64})\.safetensors")
_BAD_HEADER_ERRORS = (EOFError, KeyError, OSError, OverflowError, RuntimeError, ValueError)
"""zipfile and safetensors raise these on a wrong offset, flag or type, in place of errors of their own."""


class Manifest(BaseModel):
    """What every kind of model says of itself. Each kind adds its own fields."""

    model_config = ConfigDict(allow_inf_nan=False)

    format: Literal[1, 2, 3] = 3
    kind: str
    decision_rule: ThresholdRule | DecisionRule = Field(DecisionRule(), union_mode="left_to_right")
    """Format 1 has none, so its models predict the likeliest class."""
    training: TrainingSummary = TrainingSummary()


M = TypeVar("M", bound=Manifest)


def damaged(cause: str) -> InputError:
    return InputError(f"this is not an lnt model file, or it is damaged: {cause}; download or save it again")


@dataclass(frozen=True)
class Archive:
    document: bytes
    """The manifest, in JSON."""
    arrays: Mapping[str, NDArray[Any]]
    encoders: Mapping[str, bytes] = field(default_factory=dict)
    """The packed text encoders, by digest. The service's storage keeps each one once, and leaves these empty."""
    provenance: bytes | None = None
    """The JSON of a `Provenance`, which is parsed only if someone asks for it."""

    @classmethod
    def of(cls, manifest: Manifest, arrays: Mapping[str, NDArray[Any]]) -> Self:
        document = manifest.model_dump_json(context=(encoders := dict[str, bytes]())).encode()
        # safetensors writes an array's memory as it lies, whatever its strides.
        return cls(document, {name: np.asarray(array, order="C") for name, array in arrays.items()}, encoders)

    @classmethod
    def read(cls, file: IO[bytes]) -> Self:
        try:
            with zipfile.ZipFile(file) as contents:
                document = _member(contents, _MANIFEST, limits.MODEL_JSON_BYTES)
                weights = _member(contents, _WEIGHTS, limits.MODEL_WEIGHT_BYTES)
                has_provenance = _PROVENANCE in contents.namelist()
                provenance = _member(contents, _PROVENANCE, limits.MODEL_JSON_BYTES) if has_provenance else None
                members = _encoder_members(contents)
                limit = limits.MODEL_ENCODER_BYTES // max(len(members), 1)
                encoders = {digest: _member(contents, name, limit) for digest, name in members.items()}
            arrays = safetensors.numpy.load(weights)
        except InputError:
            raise
        except (zipfile.BadZipFile, zlib.error, safetensors.SafetensorError, *_BAD_HEADER_ERRORS) as error:
            raise damaged(str(error) or "it ends too soon") from None
        for name, array in arrays.items():
            if not np.isfinite(array).all():
                raise damaged(f"the array {name!r} holds a value that is not a finite number")
        return cls(document, arrays, encoders, provenance)

    def manifest(self, shape: type[M]) -> M:
        try:
            return shape.model_validate_json(self.document, context=self.encoders)
        except ValidationError as invalid:
            first = invalid.errors()[0]
        if first["loc"] == ("format",):
            raise InputError("this model file is in a format that this version of lnt cannot read; upgrade lnt")
        place = " ".join([_MANIFEST, ".".join(map(str, first["loc"]))]).strip()
        raise damaged(f"{place}: {first['msg'].removeprefix('Value error, ')}")

    def with_decision_rule(self, rule: DecisionRule | ThresholdRule) -> Self:
        return self.with_fields(decision_rule=rule)

    def with_fields(self, **fields: Any) -> Self:
        """A copy whose manifest has these fields, and so the present format."""
        changes = {"format": Manifest.model_fields["format"].default, **fields}
        return replace(self, document=to_json(from_json(self.document) | changes))

    def to_bytes(self) -> bytes:
        """The same model always gives the same bytes, since the members carry no date."""
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as contents:
            contents.writestr(zipfile.ZipInfo(_MANIFEST), self.document)
            contents.writestr(zipfile.ZipInfo(_WEIGHTS), safetensors.numpy.save(dict(self.arrays)))
            if self.provenance:
                contents.writestr(zipfile.ZipInfo(_PROVENANCE), self.provenance)
            for digest, packed in self.encoders.items():
                contents.writestr(zipfile.ZipInfo(f"encoders/{digest}.safetensors"), packed)
        return file.getvalue()


def has_encoder(file: IO[bytes]) -> bool:
    """This reads only the list of members at the end of the file."""
    with zipfile.ZipFile(file) as contents:
        return bool(_encoder_members(contents))


def _encoder_members(contents: zipfile.ZipFile) -> dict[str, str]:
    return {found[1]: found[0] for found in map(_ENCODER.fullmatch, contents.namelist()) if found}


def _member(contents: zipfile.ZipFile, name: str, limit: int) -> bytes:
    if name not in contents.namelist():
        raise damaged(f"it has no {name}")
    member = contents.getinfo(name)
    if member.file_size > limit:
        raise InputError(f"the model's {name} unpacks to {member.file_size >> 20:,} MiB; the limit is {limit >> 20:,}")
    # With another compression, or with no size, `read` unpacks all that there is, whatever the header says.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise damaged(f"its {name} is compressed in an unusual way")
    with contents.open(member) as stream:
        return stream.read(member.file_size)
