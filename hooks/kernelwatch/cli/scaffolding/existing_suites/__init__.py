"""Finding the pytest suites and the timer scripts that a project already has. No file is imported."""
