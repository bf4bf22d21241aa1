"""Estimate which items a company holds, from its attributes and its shown and rejected items."""
