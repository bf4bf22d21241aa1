"""Decide which item texts may be disclosed outside the firm."""
