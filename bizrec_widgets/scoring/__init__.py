"""The `Recommender` interface with its settings, queries, partitions, scores and ranking."""
