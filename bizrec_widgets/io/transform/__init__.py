"""Convert source tables with assigned roles to the standard tables."""
