"""Utilities shared by all layers: arrays, caching, threads, progress, parsing, files and markup."""
