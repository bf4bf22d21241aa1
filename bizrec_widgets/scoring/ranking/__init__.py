"""Order scores, and compute the ranks of relevant items."""
