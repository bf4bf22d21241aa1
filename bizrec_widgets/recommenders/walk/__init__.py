"""Random walks on the graph of cases, items and attribute values."""
