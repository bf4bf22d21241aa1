"""Evaluation protocols: which data is held out, shown and relevant."""
