"""The timing classes that YAML suites become. `timing_classes` then lists and opens their cases."""
