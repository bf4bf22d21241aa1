"""Infer the joins, the column roles and the schema of a source."""
