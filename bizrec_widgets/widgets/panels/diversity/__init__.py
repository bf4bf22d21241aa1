"""The Diversity panel."""
