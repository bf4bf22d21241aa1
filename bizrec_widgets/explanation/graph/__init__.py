"""The data behind the graph views and the case map."""
