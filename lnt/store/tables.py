"""The database schema. Times are seconds since 1970, and documents are JSON text that is served as it is stored."""

import secrets

from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, MetaData, Table, Text

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
    }
)

UNFINISHED = ("queued", "running")


def new_id() -> str:
    return secrets.token_hex(8)


def _list_index(column: str) -> Index:
    """An index that gives experiments in the order of a list page. It includes the name, to speed up searches."""
    return Index(f"ix_experiments_{column}", column, "number", "folded_name")


datasets = Table(
    "datasets",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("rows", Integer, nullable=False),
    Column("column_count", Integer, nullable=False),
    Column("profile", Text, nullable=False),
    # A digest of the uploaded file and its idempotency key. It is null if the upload had no key.
    Column("request_digest", Text, unique=True),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("status", Text, nullable=False),
    # Every claim increments this, so that a write from an earlier claim can be recognised and refused.
    Column("attempt", Integer, nullable=False, default=0),
    Column("failures", Integer, nullable=False, default=0),
    Column("lease_expires_at", Double),
    # Jobs with a lower rank are claimed first. A single experiment has 0, and a sweep's jobs have 1, 2, 3 and so on.
    Column("rank", Integer, nullable=False, default=0),
    # How many GPUs a worker needs to claim the job.
    Column("gpus", Integer, nullable=False, server_default="0"),
    Index(None, "status", "rank", "id"),
    sqlite_autoincrement=True,
)

sweeps = Table(
    "sweeps",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("name", Text),
    Column("created_at", Double, nullable=False),
    Column("created_by", Text),
    Column("cancelled_at", Double),
    Column("request", Text, nullable=False),
    Column("idempotency_key", Text, unique=True),
    Column("request_digest", Text),
)

experiments = Table(
    "experiments",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("job", Integer, ForeignKey("jobs.id"), nullable=False, index=True),
    Column("name", Text),
    # The name in lower case, for searching. Python converts it, because SQLite can do so only for ASCII.
    Column("folded_name", Text),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("progress", Double, nullable=False, default=0.0),
    Column("error", Text),
    Column("rule_set", Text),
    Column("sweep", Text, ForeignKey("sweeps.id"), index=True),
    Column("created_by", Text),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
    Column("model_accuracy", Double),
    Column("baseline_accuracy", Double),
    Column("gain", Double),
    Column("outcome", Text),
    Column("idempotency_key", Text, unique=True),
    Column("request_digest", Text),
    Column("metric", Text),
    Column("model_score", Double),
    Column("baseline_score", Double),
    Column("never_predicted_count", Integer),
    # The JSON of a decision that was set after training, which replaces the one in the stored model files.
    Column("changed_decision", Text),
    Column("decision_changes", Integer),
    Column("audit_outcome", Text),
    # Every submission counts the queued experiments, and a list can be sorted by each of the scores.
    _list_index("status"),
    _list_index("model_score"),
    _list_index("baseline_score"),
    _list_index("model_accuracy"),
    _list_index("baseline_accuracy"),
    _list_index("gain"),
)

# An experiment's large JSON documents. They have their own table so that listing experiments stays quick.
documents = Table(
    "documents",
    metadata,
    Column("experiment", Text, ForeignKey("experiments.id", ondelete="CASCADE"), primary_key=True),
    Column("spec", Text, nullable=False),
    Column("grid_values", Text),
    Column("metrics", Text),
    Column("chosen", Text),
    Column("versions", Text),
    Column("history", Text, nullable=False, default="[]"),
    Column("exhibits", Text),
)

dataset_uses = Table(
    "dataset_uses",
    metadata,
    Column("experiment", Text, ForeignKey("experiments.id", ondelete="CASCADE"), primary_key=True),
    Column("dataset", Text, ForeignKey("datasets.id"), primary_key=True, index=True),
)

rule_sets = Table(
    "rule_sets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("created_at", Double, nullable=False),
    Column("created_by", Text),
    Column("description", Text),
    Column("rule_count", Integer, nullable=False),
    Column("rules", Text, nullable=False),
)

drafts = Table(
    "drafts",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("page", Text, primary_key=True),
    Column("revision", Integer, nullable=False),
    Column("content", Text, nullable=False),
    Column("updated_at", Double, nullable=False),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("host", Text, nullable=False),
    Column("alive_until", Double, nullable=False),
    Column("gpus", Integer),
)

# `cleanup` explains this table.
pending_removals = Table(
    "pending_removals",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("path", Text, nullable=False),
    Column("due_at", Double, nullable=False),
    Column("being_written", Boolean, nullable=False),
)

# Totals for monitoring, which must not fall when the rows that they count are deleted.
counters = Table(
    "counters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Integer, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("revoked_at", Double),
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("token_digest", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
)

model_versions = Table(
    "model_versions",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("published_at", Double, nullable=False),
    Column("published_by", Text),
    Column("note", Text),
    Column("restores", Integer),
    # This is not a foreign key, because a version outlives its experiment.
    Column("experiment", Text, nullable=False),
    Column("experiment_name", Text),
    Column("seed", BigInteger, nullable=False),
    Column("metric", Text, nullable=False),
    Column("model_score", Double),
    Column("summary", Text),
    Column("files", Text, nullable=False),
    Column("details", Text, nullable=False),
)

audits = Table(
    "audits",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("experiment", Text, ForeignKey("experiments.id", ondelete="CASCADE"), nullable=False, index=True),
    # This is not a foreign key, because the audit's file has all that it needs of the other experiment.
    Column("against", Text),
    # Whether it compares the same models, in the same metric and under the same decision, as the experiment's verdict.
    Column("checks_verdict", Boolean, nullable=False),
    Column("outcome", Text),
    Column("created_at", Double, nullable=False),
    Column("created_by", Text),
)

audit_rows = Table(
    "audit_rows",
    metadata,
    Column("audit", Text, ForeignKey("audits.id", ondelete="CASCADE"), primary_key=True),
    Column("row", Integer, primary_key=True),
    # The row's place in the draw, which is its line in the audit's file.
    Column("position", Integer, nullable=False),
    Column("round", Integer, nullable=False),
    Column("cells", Text, nullable=False),
    Column("label", Text),
    Column("skipped", Boolean, nullable=False),
    Column("labeled_by", Text),
    Column("labeled_at", Double),
)

projects = Table(
    "projects",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("created_by", Text),
    Column("version", Integer, nullable=False),
    Column("definition", Text, nullable=False),
)

# The uploads that a project reads, which cannot be deleted while it exists.
project_datasets = Table(
    "project_datasets",
    metadata,
    Column("project", Text, ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True),
    Column("dataset", Text, ForeignKey("datasets.id"), primary_key=True, index=True),
)

# The datasets that hold a project's table with its labels at the time of some run.
project_snapshots = Table(
    "project_snapshots",
    metadata,
    Column("dataset", Text, ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
    Column("project", Text, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("labeled", Integer, nullable=False),
    Column("evaluation_rows", Text, nullable=False),
)

project_edits = Table(
    "project_edits",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("project", Text, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
    Column("batch", Integer, nullable=False),
    Column("row", Integer, nullable=False),
    # The positions of its classes in the project's list, as in `0|2`. It is null where the edit clears a label.
    Column("label", Text),
    Column("picked", Text, nullable=False),
    Column("created_by", Text),
    Column("created_at", Double, nullable=False),
    Column("undone_at", Double),
    Index(None, "project", "batch"),
    Index(None, "project", "row"),
)

# A line outlives its reservation, since it says how the row was picked.
project_handouts = Table(
    "project_handouts",
    metadata,
    Column("project", Text, ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True),
    Column("row", Integer, primary_key=True),
    Column("picked", Text, nullable=False),
    Column("holder", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
)

batches = Table(
    "batches",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("job", Integer, ForeignKey("jobs.id"), nullable=False, index=True),
    Column("status", Text, nullable=False, index=True),
    Column("progress", Double, nullable=False, default=0.0),
    Column("error", Text),
    Column("model", Text, nullable=False),
    Column("seed", BigInteger, nullable=False),
    Column("file_name", Text, nullable=False),
    Column("created_by", Text),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
    Column("spec", Text, nullable=False),
    Column("result", Text),
)
