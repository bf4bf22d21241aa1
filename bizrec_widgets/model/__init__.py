"""The facade over a fitted recommender, and its file format."""
