"""Per-trial results, their aggregation and significance tests."""
