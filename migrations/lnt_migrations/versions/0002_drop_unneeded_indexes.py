"""Drop the indexes for filtering experiments by kind and verdict. Those lists are quick enough without them."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.drop_index("ix_experiments_kind_status", "experiments")
    for prefix in ("kind", "outcome", "kind_outcome"):
        for suffix in ("", "_model_accuracy", "_baseline_accuracy", "_gain"):
            op.drop_index(f"ix_experiments_{prefix}{suffix}", "experiments")
