"""The complete record, in SQLite."""
