"""Add the tables of projects, audits, drafts, named models and prediction jobs."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    """Each feature has a function of its own below."""
    _add_cleanup_and_gpus()
    _add_named_models()
    _add_batches()
    _add_drafts()
    _add_projects()
    _add_audits()


def _add_drafts() -> None:
    op.create_table(
        "drafts",
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("page", sa.Text, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("content", sa.Text, nullable=False),
        sa.Column("updated_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("owner", "page", name="pk_drafts"),
    )


def _add_named_models() -> None:
    op.create_table(
        "model_versions",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("published_at", sa.Double(), nullable=False),
        sa.Column("published_by", sa.Text()),
        sa.Column("note", sa.Text()),
        sa.Column("restores", sa.Integer()),
        sa.Column("experiment", sa.Text(), nullable=False),
        sa.Column("experiment_name", sa.Text()),
        sa.Column("seed", sa.BigInteger(), nullable=False),
        sa.Column("metric", sa.Text(), nullable=False),
        sa.Column("model_score", sa.Double()),
        sa.Column("summary", sa.Text()),
        sa.Column("files", sa.Text(), nullable=False),
        sa.Column("details", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", "version", name=op.f("pk_model_versions")),
    )


def _add_cleanup_and_gpus() -> None:
    # A job that was queued earlier may still go to any worker.
    op.add_column("jobs", sa.Column("gpus", sa.Integer, nullable=False, server_default="0"))
    op.add_column("workers", sa.Column("gpus", sa.Integer))
    op.create_table(
        "pending_removals",
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("due_at", sa.Double, nullable=False),
        sa.Column("being_written", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("number", name="pk_pending_removals"),
    )
    op.create_table(
        "counters",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("value", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_counters"),
    )
    op.execute("DELETE FROM jobs WHERE NOT EXISTS (SELECT 1 FROM experiments WHERE experiments.job = jobs.id)")


def _add_audits() -> None:
    op.add_column("experiments", sa.Column("audit_outcome", sa.Text))
    op.create_table(
        "audits",
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("experiment", sa.Text, nullable=False),
        sa.Column("against", sa.Text),
        sa.Column("checks_verdict", sa.Boolean, nullable=False),
        sa.Column("outcome", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("created_by", sa.Text),
        sa.PrimaryKeyConstraint("number", name="pk_audits"),
        sa.UniqueConstraint("id", name="uq_audits_id"),
        sa.ForeignKeyConstraint(["experiment"], ["experiments.id"], name="fk_audits_experiment", ondelete="CASCADE"),
    )
    op.create_index("ix_audits_experiment", "audits", ["experiment"])
    op.create_table(
        "audit_rows",
        sa.Column("audit", sa.Text, nullable=False),
        sa.Column("row", sa.Integer, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("round", sa.Integer, nullable=False),
        sa.Column("cells", sa.Text, nullable=False),
        sa.Column("label", sa.Text),
        sa.Column("skipped", sa.Boolean, nullable=False),
        sa.Column("labeled_by", sa.Text),
        sa.Column("labeled_at", sa.Double),
        sa.PrimaryKeyConstraint("audit", "row", name="pk_audit_rows"),
        sa.ForeignKeyConstraint(["audit"], ["audits.id"], name="fk_audit_rows_audit", ondelete="CASCADE"),
    )


def _add_projects() -> None:
    def of_project() -> sa.Column[str]:
        return sa.Column("project", sa.Text, sa.ForeignKey("projects.id", ondelete="CASCADE"), nullable=False)

    op.create_table(
        "projects",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("created_by", sa.Text),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("definition", sa.Text, nullable=False),
    )
    op.create_table(
        "project_datasets",
        of_project(),
        sa.Column("dataset", sa.Text, sa.ForeignKey("datasets.id"), nullable=False, index=True),
        sa.PrimaryKeyConstraint("project", "dataset"),
    )
    op.create_table(
        "project_snapshots",
        sa.Column("dataset", sa.Text, sa.ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
        of_project(),
        sa.Column("labeled", sa.Integer, nullable=False),
        sa.Column("evaluation_rows", sa.Text, nullable=False),
        sa.Index("ix_project_snapshots_project", "project"),
    )
    op.create_table(
        "project_edits",
        sa.Column("number", sa.Integer, primary_key=True),
        of_project(),
        sa.Column("batch", sa.Integer, nullable=False),
        sa.Column("row", sa.Integer, nullable=False),
        sa.Column("label", sa.Text),
        sa.Column("picked", sa.Text, nullable=False),
        sa.Column("created_by", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("undone_at", sa.Double),
        sa.Index("ix_project_edits_project_batch", "project", "batch"),
        sa.Index("ix_project_edits_project_row", "project", "row"),
    )
    op.create_table(
        "project_handouts",
        of_project(),
        sa.Column("row", sa.Integer, nullable=False),
        sa.Column("picked", sa.Text, nullable=False),
        sa.Column("holder", sa.Text, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("project", "row"),
    )


def _add_batches() -> None:
    op.create_table(
        "batches",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("job", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("progress", sa.Double(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("seed", sa.BigInteger(), nullable=False),
        sa.Column("file_name", sa.Text(), nullable=False),
        sa.Column("created_by", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("started_at", sa.Double()),
        sa.Column("finished_at", sa.Double()),
        sa.Column("spec", sa.Text(), nullable=False),
        sa.Column("result", sa.Text()),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_batches")),
        sa.UniqueConstraint("id", name=op.f("uq_batches_id")),
        sa.ForeignKeyConstraint(["job"], ["jobs.id"], name=op.f("fk_batches_job")),
    )
    op.create_index(op.f("ix_batches_job"), "batches", ["job"])
    op.create_index(op.f("ix_batches_status"), "batches", ["status"])
