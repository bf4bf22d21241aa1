"""The schema of a case base, and the parsing of its columns."""
