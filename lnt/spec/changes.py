"""Changing a request by dotted paths, and finding the paths at which two requests differ."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from lnt.errors import InputError, located, unknown
from lnt.spec.base import paths
from lnt.spec.common import BaseExperiment
from lnt.spec.experiment import EXPERIMENT, Experiment

Document = dict[str, Any]
RuleSource = Callable[[Document], list[Any]]
"""Gives the rules of a request that names a rule set."""

_KINDS = {model.model_fields["kind"].default: model for model in BaseExperiment.__subclasses__()}


def changed(document: Mapping[str, Any], changes: Mapping[str, Any], load_rules: RuleSource) -> Document:
    """A copy with a new value at each path, such as `data.labeled` or `rules.young.weight`.

    An item of a list is addressed by its name, or by its position from 0. Shorter paths are set first, so `rules` and
    `rules.0.weight` can change together.
    """
    result = dict(document)
    model = _KINDS.get(str(changes.get("kind", document.get("kind", "distill"))))
    for path in sorted(changes, key=lambda path: path.count(".")):
        if model:
            _require_field(path, paths(model))
        if path.startswith("rules.") and isinstance(result.get("rules"), str):
            result["rules"] = load_rules(result)
        with located(path, subject=f"path {path!r}"):
            result = _replaced(result, path.split("."), changes[path])
    return result


def _require_field(path: str, known: list[str]) -> None:
    """Refuse an unknown path here, since validation could not suggest a fix for one such as `training.epochs`."""
    steps = path.split(".")
    is_group = any(field.startswith(f"{steps[0]}.") for field in known)
    if (start := ".".join(steps[: 2 if is_group else 1])) not in known:
        elsewhere = [field for field in known if field.rpartition(".")[2] == steps[-1]]
        message = unknown("path", path, elsewhere or known)
        if kinds := [repr(kind) for kind, model in _KINDS.items() if start in paths(model)]:
            message += f" (to use {start!r}, set kind to {' or '.join(kinds)})"
        raise InputError(message, (path,))


def _replaced(whole: Any, steps: list[str], value: Any) -> Any:
    if not steps:
        return value
    step, *rest = steps
    if isinstance(whole, list):
        at = _position(whole, step)
        return [*whole[:at], _replaced(whole[at], rest, value), *whole[at + 1 :]]
    if whole is None or isinstance(whole, dict):
        fields = whole or {}
        return {**fields, step: _replaced(fields.get(step), rest, value)}
    raise InputError(f"what comes before {step!r} is a single value, with nothing inside it")


def _position(items: list[Any], step: str) -> int:
    given = [item.get("name") if isinstance(item, dict) else None for item in items]
    names = {name: at for at, name in enumerate(given) if isinstance(name, str)}
    places = {str(at): at for at in range(len(items))} | names
    if step not in places:
        raise InputError(unknown("item", step, names) if names else f"no item {step!r} in a list of {len(items)}")
    return places[step]


def leaves(document: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that is not itself an object, with its dotted path."""
    for key, value in document.items():
        if isinstance(value, Mapping):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def as_requested(spec: Experiment) -> Document:
    """A stored spec without the hyperparameters that equal their defaults.

    Otherwise a rerun that changes the teacher would take the old teacher's defaults for the user's choices.
    """
    document = spec.model_dump(mode="json")
    for name in list(document["hyperparameters"]):
        fewer = {key: value for key, value in document["hyperparameters"].items() if key != name}
        with suppress(ValueError):
            if EXPERIMENT.validate_python(document | {"hyperparameters": fewer}) == spec:
                document["hyperparameters"] = fewer
    return document
