"""Sentence models: download, encoding and the vector cache."""
