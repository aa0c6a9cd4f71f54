"""From a commit to an interpreter that imports it. `environment.py` has the interface."""
