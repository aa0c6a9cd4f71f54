"""Each module reads one kind of finding from the profiles of a case's two sides."""
