"""Add each experiment's metric and scores, and drop the indexes for filtering experiments by kind and verdict.

Earlier experiments were judged by accuracy, or by span F1 for a tagger, and their documents now say so.
They also say that each label is one class, so that a rerun does not ask about a label such as `a;b`.
"""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_NEW_COLUMNS = {
    "metric": sa.Text,
    "model_score": sa.Double,
    "baseline_score": sa.Double,
    "never_predicted_count": sa.Integer,
    "changed_decision": sa.Text,
    "decision_changes": sa.Integer,
}
_READ = sa.text("SELECT experiment, spec, metrics FROM documents WHERE experiment > :id ORDER BY experiment LIMIT 200")
_WRITE_DOCUMENTS = sa.text("UPDATE documents SET spec = :spec, metrics = :metrics WHERE experiment = :id")
_WRITE_COLUMNS = sa.text(
    "UPDATE experiments SET metric = :metric, model_score = :model_score, baseline_score = :baseline_score "
    "WHERE id = :id"
)


def upgrade() -> None:
    op.drop_index("ix_experiments_kind_status", "experiments")
    for prefix in ("kind", "outcome", "kind_outcome"):
        for suffix in ("", "_model_accuracy", "_baseline_accuracy", "_gain"):
            op.drop_index(f"ix_experiments_{prefix}{suffix}", "experiments")
    for name, type in _NEW_COLUMNS.items():
        op.add_column("experiments", sa.Column(name, type))
    connection, last = op.get_bind(), ""
    while rows := [_upgraded(*row) for row in connection.execute(_READ, {"id": last})]:
        connection.execute(_WRITE_DOCUMENTS, rows)
        connection.execute(_WRITE_COLUMNS, rows)
        last = rows[-1]["id"]
    for name in ("model_score", "baseline_score"):
        op.create_index(f"ix_experiments_{name}", "experiments", [name, "number", "folded_name"])


def _upgraded(id: str, stored_spec: str, stored_metrics: str | None) -> dict[str, Any]:
    spec, metrics = json.loads(stored_spec), json.loads(stored_metrics or "{}")
    metric, figure = ("span_f1", "f1") if "columns" in spec["data"] else ("accuracy", "accuracy")
    if spec["kind"] != "solver_layer" and "dataset" in spec["data"] and "columns" not in spec["data"]:
        spec["data"]["multi_label"] = False
    if metrics:
        metrics["metric"] = metric
        for figures in filter(None, [metrics, metrics["validation"], metrics["without_repeats"], *metrics["seeds"]]):
            figures |= {f"{name}_score": figures[f"{name}_{figure}"] for name in ("model", "baseline")}
        if metric == "accuracy":
            intervals = metrics["intervals"]
            for name in ("model", "baseline"):
                if f"{name}_accuracy" in intervals:
                    intervals[f"{name}_score"] = intervals[f"{name}_accuracy"]
        for curve in (metrics["sensitivity"] or {}).values():
            for point in curve:
                point["score"] = point["accuracy"]
    return {
        "id": id,
        "spec": json.dumps(spec | {"metric": "accuracy"}),
        "metrics": json.dumps(metrics) if metrics else None,
        "metric": metric,
        "model_score": metrics.get("model_score"),
        "baseline_score": metrics.get("baseline_score"),
    }
