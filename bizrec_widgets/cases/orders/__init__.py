"""Order lines: their amounts, currency, dates and time windows."""
