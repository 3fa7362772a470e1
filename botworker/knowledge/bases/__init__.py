"""Named knowledge bases, which are kept in Postgres and refreshed from their sources."""
