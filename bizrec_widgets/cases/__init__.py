"""The case base: its tables, validation and editing."""
