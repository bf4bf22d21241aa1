"""Forecast which items a known customer buys within the horizon, from dated purchases."""
