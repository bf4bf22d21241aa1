"""Extract attribute values and items from a consultant's notes."""
