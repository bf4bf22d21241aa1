"""The memory-bounded cache of fitted values."""
