"""The second stage of `Auto`: from the features of a shortlist to calibrated probabilities."""
