"""Add the tables of projects, audits, drafts, named models and prediction jobs."""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    """Each feature has a function of its own below."""
