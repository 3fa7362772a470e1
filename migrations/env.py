"""Runs the migrations on the connection that `botworker migrate` hands over."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    version_table_schema="botworker",
)
with context.begin_transaction():
    context.run_migrations()
