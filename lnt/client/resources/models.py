"""The client's methods for predicting, and for downloading and publishing models."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any
from warnings import warn

from pydantic_core import from_json

from lnt import limits
from lnt.client.findings import Findings
from lnt.client.resources.base import BaseClient
from lnt.client.row_bodies import row_bodies
from lnt.errors import InputError
from lnt.spec.explanation import EXPLAINED_AT_ONCE
from lnt.spec.findings import InputWarning
from lnt.spec.named_models import ModelRecord, ModelVersion, Replacement, is_experiment_id
from lnt.spec.output_files import replacing
from lnt.spec.prediction import JSON
from lnt.spec.reading import log_notices, read_options
from lnt.spec.records import DatasetRecord, Page


class Models(BaseClient):
    def predict(
        self,
        id: str,
        rows: Any,
        seed: int | None = None,
        explain: bool = False,
        check: Findings | None = None,
        **options: Any,
    ) -> list[Any]:
        """An answer for each row of a frame, a list, a file, a SQL query, or the dataset that `upload` returned.

        `id` is an experiment's, or the name of a published model. `options` say how to read a file or a dataset.
        What the input checks find is added to `check`, or else raised as Python warnings.
        """
        findings = check or Findings()
        if isinstance(rows, str | PathLike):
            predictions = self._predict_file(id, rows, seed, explain, findings, options)
        else:
            predictions = self._predict_rows(id, rows, seed, explain, findings, options, is_part=bool(check))
        for message in [] if check else findings.warnings:
            warn(message, InputWarning, stacklevel=2)
        return predictions

    def _predict_rows(
        self, id: str, rows: Any, seed: int | None, explain: bool, findings: Findings, options: Any, is_part: bool
    ) -> list[Any]:
        query: dict[str, Any] = {"seed": seed, "explain": explain} | read_options(options).as_text()
        at_once = EXPLAINED_AT_ONCE if explain else limits.PREDICTED_ROWS
        media_type, parts = (
            (JSON, [{"dataset": rows.id}]) if isinstance(rows, DatasetRecord) else row_bodies(rows, at_once)
        )
        if options and not isinstance(rows, DatasetRecord):
            raise InputError("reading options apply to a file or a dataset, and these rows are neither")
        bodies, predictions = list(parts), list[Any]()
        query["counts"] = is_part or len(bodies) > 1 or None
        for body in bodies:
            try:
                content = self._send("POST", *_model_route(id), "predict", body=body, media_type=media_type, **query)
            except InputError as error:
                # The service counts the rows of each request from 0.
                location = (part + len(predictions) if isinstance(part, int) else part for part in error.location)
                raise InputError(str(error), tuple(location)) from None
            answer = from_json(content)
            predictions += answer["predictions"]
            findings.add(answer)
            # If a new version is published meanwhile, the remaining rows still go to the one that answered.
            id = f"{id.partition('@')[0]}@{answer['version']}" if "version" in answer else id
        return predictions

    def _predict_file(
        self, id: str, source: Any, seed: int | None, explain: bool, findings: Findings, options: Any
    ) -> list[Any]:
        from lnt.data.parts import read_parts, source_name

        id, predictions = self.pinned(id), []
        for part in read_parts(source, read_options(options)):
            log_notices(source_name(source), part.table.profile.notices)
            with part.errors_with_lines():
                predictions += self._predict_rows(id, part.to_predict({}), seed, explain, findings, {}, is_part=True)
        return predictions

    def download(self, id: str, path: str | PathLike[str], seed: int | None = None) -> Path:
        """Save an experiment's model, or a published one, where `lnt.load` can open it."""
        with replacing(Path(path)) as file:
            self._transport.download(file, *_model_route(id), "model", seed=seed)
        return Path(path)

    def publish(
        self,
        name: str,
        experiment: str | None = None,
        *,
        seed: int | None = None,
        version: int | None = None,
        note: str | None = None,
        accept_changes: bool = False,
        base_version: int | None = None,
    ) -> ModelRecord:
        """Make an experiment's model, or an earlier `version`, the next version of a name.

        Raises a ConflictError if its columns or classes differ from the latest version's, unless `accept_changes`.
        """
        body = {"experiment": experiment, "seed": seed, "version": version, "note": note}
        conditions = {"accept_changes": accept_changes, "base_version": base_version}
        return ModelRecord.model_validate_json(self._send("PUT", "models", name, body=body | conditions))

    def preview_model(
        self, name: str, experiment: str | None = None, *, seed: int | None = None, version: int | None = None
    ) -> Replacement:
        """What `publish` would change."""
        return self._read(Replacement, "models", name, "preview", experiment=experiment, seed=seed, version=version)

    def model(self, reference: str) -> ModelRecord:
        """A published model, by `name` or `name@version`, with the name's history."""
        return self._read(ModelRecord, "models", reference)

    def pinned(self, model: str) -> str:
        """`name@version` for the version that a name now stands for. An experiment's id comes back as it is."""
        return model if is_experiment_id(model) else self.model(model).reference

    def models(self) -> Iterator[ModelVersion]:
        """The latest version of each name."""
        return self._listing(Page[ModelVersion], "models", {})

    def delete_model(self, name: str) -> None:
        self._send("DELETE", "models", name)


def _model_route(model: str) -> tuple[str, str]:
    return "experiments" if is_experiment_id(model) else "models", model
