"""The outcome of a comparison, as an object, as files and as text."""
