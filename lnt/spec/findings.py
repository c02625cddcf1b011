"""How Python callers are told what the input checks found."""

from collections.abc import Sequence
from warnings import warn

from lnt.errors import InputError


class InputWarning(UserWarning):
    """The rows that a model was asked about are unlike its training rows."""


def warn_or_refuse(warnings: Sequence[str], broken_columns: Sequence[str], allow_broken: bool) -> None:
    """For a function that is about to write a file of answers. The warnings point at the caller of that function."""
    if broken_columns and not allow_broken:
        raise InputError(f"{' '.join(warnings)} Correct the rows, or give allow_broken=True")
    for message in warnings:
        warn(message, InputWarning, stacklevel=3)
