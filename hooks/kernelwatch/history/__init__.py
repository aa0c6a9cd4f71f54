"""What `asv run` stores, commit by commit, and what is read from it."""
