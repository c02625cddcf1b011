"""The errors that lnt raises on purpose. Each message says what is wrong, where, and how to fix it."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

Location = tuple[str | int, ...]


class LntError(Exception):
    """An error whose message is written for the user."""


class InputError(LntError, ValueError):
    """A request, rule or file cannot be used as it is. `location` is the path to the field at fault."""

    def __init__(self, message: str, location: Location = ()) -> None:
        super().__init__(message)
        self.location = location


class DivergedError(LntError):
    """Training produced a loss that is not a finite number."""


class NotFoundError(LntError):
    """Nothing is stored under the name or id that was asked for."""


class MissingFileError(NotFoundError, FileNotFoundError):
    """A stored file is gone, which usually means that its dataset or experiment was deleted a moment ago."""


class ConflictError(LntError):
    """The request is well formed, but clashes with what is stored."""


class QueueFullError(LntError):
    """As many experiments are waiting as the operator allows."""


class UnavailableError(LntError):
    """The database or the file storage is unavailable for now.

    `summary` is safe to show to any user. The full message may name hosts and paths, so it is for the operator.
    """

    size = 0
    """How many bytes could not be written, if that is known."""

    def __init__(self, summary: str, cause: str) -> None:
        super().__init__(summary, cause)
        self.summary = summary

    def __str__(self) -> str:
        return ": ".join(self.args)


class DiskFullError(UnavailableError):
    """A write failed for lack of space."""


@contextmanager
def located(*location: str | int, subject: str = "") -> Iterator[None]:
    """Prefix the location of any InputError raised inside with `location`, and its message with `subject`."""
    try:
        yield
    except InputError as error:
        message = f"{subject}: {error}" if subject else str(error)
        raise InputError(message, (*location, *error.location)) from None


def nearest(name: str, known: Iterable[str], cutoff: float = 0.0) -> str | None:
    """The known name that is most similar to `name`, ignoring letter case."""
    spellings = {candidate.casefold(): candidate for candidate in known}
    found = difflib.get_close_matches(name.casefold()[:200], spellings, n=1, cutoff=cutoff)
    return spellings[found[0]] if found else None


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """A message such as: no column 'capital_gains'; did you mean 'capital_gain'?"""
    closest = nearest(name, known)
    return f"no {what} {name!r}" + (f"; did you mean {closest!r}?" if closest else "")
