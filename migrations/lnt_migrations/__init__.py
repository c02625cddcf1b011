"""The Alembic scripts that create and upgrade the database schema. `lnt.store.migrations` runs them."""
