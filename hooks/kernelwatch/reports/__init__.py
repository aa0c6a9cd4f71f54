"""What the gate found, for a terminal, a pull request and other programs."""
