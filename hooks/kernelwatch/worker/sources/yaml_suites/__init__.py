"""The timing classes that YAML suites become."""
