"""A model as one SELECT statement."""

from hornbeam.export.sql.query import to_sql

__all__ = ["to_sql"]
