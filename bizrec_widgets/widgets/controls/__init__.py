"""Inputs and displays that several panels share."""
