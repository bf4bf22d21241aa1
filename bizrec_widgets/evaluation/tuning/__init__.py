"""Hyperparameter search and sensitivity analysis."""
