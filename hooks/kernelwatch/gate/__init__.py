"""The comparison of two commits. `compare.py` has its steps in order."""
