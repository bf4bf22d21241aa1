"""`Auto`, the recommender that needs no tuning. Start reading at `recommender`.

- `holdings` estimates which items a company holds, from its attributes and its shown and rejected items.
- `forecast` estimates which items a known customer will buy next, from dated purchases.
- `ranking` converts the evidence from either into calibrated probabilities.
"""
