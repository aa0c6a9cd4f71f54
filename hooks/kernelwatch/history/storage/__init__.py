"""The stored formats of the history: reading, writing and joining them."""
