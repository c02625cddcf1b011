"""Finding the stored model file for an experiment and a seed, or for a published version."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from lnt.errors import NotFoundError
from lnt.models.archive import Archive, Manifest, has_encoder
from lnt.spec.decision import Decision
from lnt.spec.metrics import Metrics
from lnt.spec.named_models import is_experiment_id
from lnt.spec.provenance import Provenance
from lnt.store import Store, experiments, models, named_models
from lnt.store.files import CHUNK_BYTES, Files, model_path
from lnt.store.model_files import with_encoders
from lnt.store.named_models import Version, version_paths

_DECISION: TypeAdapter[Decision | None] = TypeAdapter(Decision | None)


@dataclass(frozen=True)
class StoredModel:
    storage_url: str
    path: str
    seed: int
    changed_decision: str | None
    origin: str | Version = ""
    """The id of its experiment, or the version that it is."""

    def read(self) -> tuple[int, Archive]:
        """The size of the stored file, which leaves out any text encoder, and the whole model."""
        files = Files(self.storage_url)
        with not_found_if_missing("model"):
            content = files.read(self.path)
            return len(content), self._with_present_decision(with_encoders(files, content))

    def _with_present_decision(self, archive: Archive) -> Archive:
        if self.changed_decision is None:
            return archive
        decision, classes = _DECISION.validate_json(self.changed_decision), from_json(archive.document)["classes"]
        rule, _ = archive.manifest(Manifest).decision_rule.with_decision(decision, classes)
        return archive.with_decision_rule(rule)

    def stream(self, store: Store) -> tuple[int, Iterator[bytes]]:
        """The size and the content of the file that a user downloads."""
        files = Files(self.storage_url)
        with not_found_if_missing("model"):
            with files.open(self.path) as file:
                is_whole = not has_encoder(file)
            if is_whole and self.changed_decision is None:
                return files.stream(self.path)
        archive = self.read()[1]
        if self.changed_decision and isinstance(self.origin, str):
            archive = with_scores(archive, Metrics.model_validate_json(experiments.metrics_json(store, self.origin)[1]))
        content = archive.to_bytes()
        return len(content), (content[start : start + CHUNK_BYTES] for start in range(0, len(content), CHUNK_BYTES))


def with_scores(archive: Archive, metrics: Metrics) -> Archive:
    """The stored file has the scores of the decision that it was trained with, which may have been changed since."""
    if archive.provenance is None:
        return archive
    return replace(archive, provenance=to_json(Provenance.model_validate_json(archive.provenance).with_scores(metrics)))


@contextmanager
def not_found_if_missing(what: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise NotFoundError(f"the {what} is no longer in storage") from None


def find_model(store: Store, id: str, seed: int | None) -> StoredModel:
    """This asks the database each time, so a deleted experiment stops predicting even if its model is still cached."""
    attempt, seeds = models.successful_attempt(store, id), _seeds(store, id)
    seed = seeds[0] if seed is None else seed
    if seed not in seeds:
        raise NotFoundError(f"the experiment has no seed {seed}; choose one of {seeds}")
    return StoredModel(store.files.url, model_path(id, attempt.number, seed), seed, attempt.changed_decision, id)


def find_named_model(store: Store, reference: str, seed: int | None) -> StoredModel:
    version = named_models.find(store, reference)
    if seed not in (None, version.seed):
        raise NotFoundError(f"{version.reference} has only the seed {version.seed}; leave the seed out")
    return StoredModel(store.files.url, version_paths(version.files).model, version.seed, None, version)


def find_any_model(store: Store, model: str, seed: int | None) -> StoredModel:
    """By an experiment's id, or by a published model's name."""
    return (find_model if is_experiment_id(model) else find_named_model)(store, model, seed)


@lru_cache(maxsize=1_024)
def _seeds(store: Store, id: str) -> list[int]:
    return experiments.get(store, id).spec.seeds
