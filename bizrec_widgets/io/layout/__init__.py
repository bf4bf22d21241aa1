"""Convert grids of cells to tables with headers."""
