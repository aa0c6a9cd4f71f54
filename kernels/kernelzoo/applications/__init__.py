"""Small, complete applications, each written in several styles.

A workload's folder has one module a style; `_shared.styles` says which variant runs which. Outputs overlap no
other argument, coordinates are finite, and integer arrays are as wide as the floats: int32 beside float32,
int64 beside float64.
"""
