"""The tables and files of `kernelwatch run`, `suite` and `report`."""
