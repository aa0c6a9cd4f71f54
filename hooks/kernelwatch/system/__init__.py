"""Files, locks, signals, processes and git, as every other folder needs them."""
