"""Which value of an axis is fastest."""
