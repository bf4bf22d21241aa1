"""Read files, databases and data frames as grids of cells."""
