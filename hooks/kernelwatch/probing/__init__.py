"""Trying a case on hard inputs, and comparing head's results with base's. `search.py` has the steps."""
