"""The built-in attribute kinds."""
