"""Advice for one client: its engagement, ranking, redaction and report."""
