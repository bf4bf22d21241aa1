"""Offers for every customer: expected values, sales rules and backtests."""
