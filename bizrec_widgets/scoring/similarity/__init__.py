"""Query-to-case similarities and feature vectors. The similarity measures are in `attributes`."""
