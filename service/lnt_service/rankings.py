"""A sweep's ranked points as bytes, in which form they leave the sidecar that reads them."""

from pydantic_core import to_json

from lnt.store import Store, sweeps
from lnt_service.parcels import Parcel, pack
from lnt_service.spreadsheet import sweep_csv


def document(store: Store, id: str, limit: int | None = None) -> bytes:
    return to_json(sweeps.get(store, id, limit))


def as_json(store: Store, id: str, limit: int | None) -> Parcel:
    return pack(document(store, id, limit))


def as_csv(store: Store, id: str, limit: int | None) -> Parcel:
    return pack(sweep_csv(sweeps.get(store, id, limit)).encode())
