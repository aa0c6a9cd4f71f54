"""When a sum of squares may overflow or lose digits, although its root is an ordinary number."""

import math

import numpy as np

# Finite sums from the smallest up are sound in both dtypes. Compiled, Python floats would bring in float64.
ZERO, SMALLEST_SUM, INFINITY = np.float32(0), np.float32(2.0**-100), np.float32(math.inf)
# With the largest coordinate between these, no sum overflows, and what underflows is far below its rounding.
SMALL, LARGE = np.float32(2.0**-25), np.float32(2.0**50)
