"""The Campaign panel."""
