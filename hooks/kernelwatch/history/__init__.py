"""Measuring commit after commit (`run.py`), storing the results, and finding and showing regressions."""
