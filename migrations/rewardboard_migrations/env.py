"""Alembic runs this script to apply revisions on the connection that `upgrade_sql` gives it."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
