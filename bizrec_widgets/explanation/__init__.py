"""Reasons for recommendations, similar cases, and the data of the graph views."""
