"""Pages that start an experiment or a sweep: from an earlier one with changes, or from its JSON."""

import json
import re
from dataclasses import dataclass
from importlib import resources
from typing import Any, get_args

from fastapi import Request, Response

from lnt.errors import NotFoundError, unknown
from lnt.spec.base import Name
from lnt.spec.changes import as_requested
from lnt.spec.data import TableData, ToyData
from lnt.spec.experiment import Experiment
from lnt.store import Store, datasets, experiments, sweeps
from lnt_service.api.dependencies import Id, ServicesDep
from lnt_service.web.rendering import page_router, render

router = page_router()

EXAMPLE_SPECS = json.loads(resources.files(__package__).joinpath("example_specs.json").read_text())
_RECENT_TABLES = 20
_NUMBER_LIST = re.compile(r"\[\n[-+.,\de\s]*\]")
"""Matches a list of numbers in indented JSON, to put it on one line. Strings cannot match: they hold no line break."""


@dataclass(frozen=True)
class Setting:
    name: str
    value: Any
    default: Any
    choices: list[Any]
    """The values to choose from. This is empty for a numeric setting."""
    hint: str


@router.get("/ui/experiments/{id}/rerun")
def show_rerun_form(id: Id, request: Request, services: ServicesDep) -> Response:
    earlier = experiments.get(services.store, id)
    document = as_requested(earlier.spec)
    settings = _settings(earlier.spec, document["hyperparameters"])
    offered = diagnostics(type(earlier.spec))
    return render(request, "rerun.html", experiment=earlier, document=document, settings=settings, diagnostics=offered)


def diagnostics(kind: type[Experiment]) -> tuple[str, ...]:
    """The names of the diagnostics that this kind of experiment supports."""
    field = kind.model_fields.get("diagnostics")
    return get_args(get_args(field.annotation)[0]) if field else ()


def _settings(spec: Experiment, given: dict[str, Any]) -> list[Setting]:
    """The form's fields are derived from the hyperparameters' schema, so a new one appears here automatically."""
    return [
        Setting(
            name,
            value=given.get(name),
            default=getattr(spec.hyperparameters, name) if name not in given else field.get("default"),
            choices=[True, False] if field.get("type") == "boolean" else field.get("enum", []),
            hint=field.get("description", "").replace("`", ""),
        )
        for name, field in spec.hyperparameters.model_json_schema()["properties"].items()
        if name != "device"
    ]


@router.get("/ui/experiments/{id}/json")
def edit_as_json(id: Id, request: Request, services: ServicesDep) -> Response:
    return _json_page(request, services.store, as_requested(experiments.get(services.store, id).spec))


@router.get("/ui/sweeps/{id}/json")
def edit_sweep_as_json(id: Id, request: Request, services: ServicesDep) -> Response:
    sweep = sweeps.get(services.store, id, 0)
    return _json_page(request, services.store, sweep.model_dump(include={"name", "base", "grid"}))


@router.get("/ui/new")
def begin_from_json(request: Request, services: ServicesDep, kind: Name = "distill") -> Response:
    if kind not in EXAMPLE_SPECS:
        raise NotFoundError(unknown("kind", kind, EXAMPLE_SPECS))
    return _json_page(request, services.store, EXAMPLE_SPECS[kind], kind)


def _json_page(request: Request, store: Store, document: dict[str, Any], kind: str | None = None) -> Response:
    text = _NUMBER_LIST.sub(
        lambda found: " ".join(found[0].split()), json.dumps(document, indent=2, ensure_ascii=False)
    )
    tables = datasets.page(store, _RECENT_TABLES, None).items
    toy_fields = sorted(ToyData.model_fields.keys() - TableData.model_fields.keys())
    return render(request, "json.html", text=text, kind=kind, tables=tables, toy_fields=toy_fields)
