"""The Advise panel."""
