"""Parsing of table cells: text, numbers and dates."""
