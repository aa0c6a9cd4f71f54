"""Numbers, names and users' text, made fit for a terminal or for Markdown."""
