"""Record how many GPUs a job needs. A job that was queued earlier may still go to any worker."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("gpus", sa.Integer, nullable=False, server_default="0"))
