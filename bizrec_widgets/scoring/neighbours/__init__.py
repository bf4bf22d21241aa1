"""Nearest-neighbour search and vote aggregation."""
