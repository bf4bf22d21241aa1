"""Detect leakage and data problems in a case base, and measure their effect on MAP."""
