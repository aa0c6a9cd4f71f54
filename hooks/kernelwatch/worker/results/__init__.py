"""Making a result that has no reference repeatable, and reducing it to what `verdicts/results.py` compares.

Nothing here knows a kind of benchmark, or imports a library that the benchmark has not imported.
"""
