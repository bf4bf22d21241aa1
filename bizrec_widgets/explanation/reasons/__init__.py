"""One-sentence reasons for recommended items."""
