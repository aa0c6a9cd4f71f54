"""GTBench's operators in GTScript, which GT4Py parses and never runs as Python.

`_columns.py` describes the solver. A stencil cannot reach from one end of a column to the other, so the
ends are passed as planes of their own.
"""

# mypy: ignore-errors
# ruff: noqa: F821, F841 (a name in quotes is a dtype, and assigning to an argument writes the field)

from gt4py.cartesian.gtscript import BACKWARD, FORWARD, IJ, PARALLEL, Field, computation, function, interval


@function
def flux(far_left, left, near_left, near_right, right, far_right):
    rise = near_right - near_left
    unlimited = 49.0 / 36.0 * rise - 5.0 / 36.0 * (right - left) + 1.0 / 90.0 * (far_right - far_left)
    return 0.0 if (unlimited < 0.0 and rise > 0.0) or (unlimited > 0.0 and rise < 0.0) else unlimited


@function
def upwind(m3, m2, m1, here, p1, p2, p3, speed):
    centred = (p3 - m3) - 9.0 * (p2 - m2) + 45.0 * (p1 - m1)
    damping = 20.0 * here - (p3 + m3) + 6.0 * (p2 + m2) - 15.0 * (p1 + m1)
    return speed * centred + abs(speed) * damping


@function
def flushed(weight, tiny):
    return 0.0 if abs(weight) < tiny else weight


def diffuse_horizontally(q: Field["stored"], target: Field["stored"], *, wx: "real", wy: "real"):
    with computation(PARALLEL), interval(...):
        east = flux(q[-2, 0, 0], q[-1, 0, 0], q, q[1, 0, 0], q[2, 0, 0], q[3, 0, 0])
        west = flux(q[-3, 0, 0], q[-2, 0, 0], q[-1, 0, 0], q, q[1, 0, 0], q[2, 0, 0])
        north = flux(q[0, -2, 0], q[0, -1, 0], q, q[0, 1, 0], q[0, 2, 0], q[0, 3, 0])
        south = flux(q[0, -3, 0], q[0, -2, 0], q[0, -1, 0], q, q[0, 1, 0], q[0, 2, 0])
        target = q + (wx * (east - west) + wy * (north - south))


def step_vertically(
    p: Field["stored"],
    p_bottom: Field[IJ, "stored"],
    p_top: Field[IJ, "stored"],
    base: Field["stored"],
    target: Field["stored"],
    u: Field["stored"],
    v: Field["stored"],
    w: Field["stored"],
    bottom_constant: Field[IJ, "real"],
    bottom_of_next: Field[IJ, "real"],
    bottom_of_top: Field[IJ, "real"],
    x_top: Field[IJ, "real"],
    *,
    wx: "real",
    wy: "real",
    wz: "real",
    mixing: "real",
    tiny: "real",
):
    """A Runge-Kutta stage if ADVECTS, and otherwise vertical diffusion."""
    with computation(FORWARD):
        with interval(0, 1):
            constant, of_next, of_top = eliminated(p_top - p, p[0, 0, 1] - p, 0.0, 1.0, w, wz, mixing, tiny)
            bottom_constant = constant
            bottom_of_next = of_next
            bottom_of_top = of_top
        with interval(1, -1):
            constant, of_next, of_top = eliminated(
                p[0, 0, -1] - p + constant[0, 0, -1],
                p[0, 0, 1] - p,
                of_next[0, 0, -1],
                of_top[0, 0, -1],
                w,
                wz,
                mixing,
                tiny,
            )
            bottom_constant += bottom_of_next * constant
            bottom_of_top += bottom_of_next * of_top
            bottom_of_next = flushed(bottom_of_next * of_next, tiny)
        with interval(-1, None):
            below, above = faces(w, wz, mixing)
            right = above * (p_bottom - p + bottom_constant) + below * (p[0, 0, -1] - p + constant[0, 0, -1])
            x_top = right / (
                1.0
                + below * (1.0 - of_next[0, 0, -1] - of_top[0, 0, -1])
                + above * (1.0 - bottom_of_next - bottom_of_top)
            )

    with computation(BACKWARD):
        with interval(-1, None):
            constant = x_top
            target = stepped(p, base, u, v, constant, wx, wy)
        with interval(0, -1):
            constant += of_top * x_top + of_next * constant[0, 0, 1]
            target = stepped(p, base, u, v, constant, wx, wy)


@function
def faces(w, wz, mixing):
    from __externals__ import ADVECTS

    if __INLINED(ADVECTS):
        below = wz * w
        above = -wz * w[0, 0, 1]
    else:
        below = mixing
        above = mixing
    return below, above


@function
def eliminated(from_below, from_above, lower_of_next, lower_of_top, w, wz, mixing, tiny):
    below, above = faces(w, wz, mixing)
    inverse = 1.0 / (1.0 + above + below * (1.0 - lower_of_next))
    constant = (above * from_above + below * from_below) * inverse
    of_next = above * inverse
    of_top = flushed(below * inverse * lower_of_top, tiny)
    return constant, of_next, of_top


@function
def stepped(p, base, u, v, x, wx, wy):
    from __externals__ import ADVECTS

    change = 2.0 * x
    if __INLINED(ADVECTS):
        change -= upwind(p[-3, 0, 0], p[-2, 0, 0], p[-1, 0, 0], p, p[1, 0, 0], p[2, 0, 0], p[3, 0, 0], wx * u)
        change -= upwind(p[0, -3, 0], p[0, -2, 0], p[0, -1, 0], p, p[0, 1, 0], p[0, 2, 0], p[0, 3, 0], wy * v)
    return base + change
