"""What a model file says about where it came from. It holds no cell of any table, and no query."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import Any, Self

from pydantic import BaseModel, Field

from lnt.spec.data import Profile
from lnt.spec.decision import Decision
from lnt.spec.experiment import Experiment
from lnt.spec.metric_info import Metric
from lnt.spec.metrics import Metrics, Score, Verdict


class TableOrigin(BaseModel):
    file_name: str | None = Field(description="Null for a data frame or a query.")
    sha256: str | None = Field(description="Of the file, as `sha256sum` gives it.")
    rows: int
    dataset: str | None = Field(None, description="Its id, if a service trained the model.")


class Scores(BaseModel):
    metric: Metric | None
    evaluated_on: str | None
    decision: Decision | None = Field(description="The decision that they were measured with. Null is the default one.")
    model_score: float | None = Field(description="That of this file's seed.")
    all_seeds: dict[Metric, Score] | None = Field(description="Every metric, as a mean over the experiment's seeds.")
    verdict: Verdict | None

    @classmethod
    def of(cls, metrics: Metrics, seed: int) -> Self:
        return cls(
            metric=metrics.metric,
            evaluated_on=metrics.evaluated_on,
            decision=metrics.decision,
            model_score=next((each.model_score for each in metrics.seeds or [] if each.seed == seed), None),
            all_seeds=metrics.scores,
            verdict=metrics.verdict,
        )


class Provenance(BaseModel):
    lnt_version: str
    experiment: str | None = Field(None, description="Its id, if a service trained the model.")
    name: str | None
    kind: str
    seed: int
    tables: dict[str, TableOrigin] = Field(description="By role: `dataset`, `validation` and `test`.")
    rules: list[dict[str, Any]]
    settings: dict[str, Any] = Field(description="The rest of the spec.")
    scores: Scores

    @classmethod
    def of(cls, spec: Experiment, metrics: Metrics, seed: int, profiles: Mapping[str, Profile]) -> Self:
        tables = {
            role: TableOrigin(file_name=profile.file_name, sha256=profile.sha256, rows=profile.rows)
            for role, reference in spec.data.references.items()
            for profile in [profiles[reference]]
        }
        left_out: dict[str, Any] = {"name": True, "kind": True, "decision": True, "data": set(tables)}
        settings = spec.model_dump(mode="json", exclude=left_out, exclude_none=True)
        return cls(
            lnt_version=_lnt_version(),
            name=spec.name,
            kind=spec.kind,
            seed=seed,
            tables=tables,
            rules=settings.pop("rules", []),
            settings=settings,
            scores=Scores.of(metrics, seed),
        )

    def with_scores(self, metrics: Metrics) -> Self:
        return self.model_copy(update={"scores": Scores.of(metrics, self.seed)})

    def with_ids(self, experiment: str, datasets: Mapping[str, str]) -> Self:
        """`datasets` has the id of each table, by role."""
        tables = {role: table.model_copy(update={"dataset": datasets[role]}) for role, table in self.tables.items()}
        return self.model_copy(update={"experiment": experiment, "tables": tables})


@cache
def _lnt_version() -> str:
    return version("lnt")
