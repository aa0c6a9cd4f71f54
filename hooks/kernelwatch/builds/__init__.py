"""From a commit to an interpreter that imports it."""
