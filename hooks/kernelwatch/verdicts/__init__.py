"""From two sides' measurements to a verdict: the statistics and the stopping rule. It starts no process."""
