// The arithmetic that both layouts share. `_columns.py` describes the vertical solver.

FUNCTION realv flux(const realv *q) {
    const realv rise = q[3] - q[2];
    const realv unlimited =
        REAL(49.0) / 36 * rise - REAL(5.0) / 36 * (q[4] - q[1]) + REAL(1.0) / 90 * (q[5] - q[0]);
    // Infinity keeps the sign of a product that would underflow.
    return unlimited * (rise * (REAL(1.0) / REAL(0.0))) < 0 ? (realv)0 : unlimited;
}

// A centred difference, and damping that takes the sign of the speed.
FUNCTION realv upwind(const realv *p, realv speed) {
    const realv centred = (p[6] - p[0]) - 9 * (p[5] - p[1]) + 45 * (p[4] - p[2]);
    const realv damping = 20 * p[3] - (p[6] + p[0]) + 6 * (p[5] + p[1]) - 15 * (p[4] + p[2]);
    return speed * centred + fabs(speed) * damping;
}

typedef struct {
    realv constant_term, of_next, of_top;
} row;

typedef struct {
    realv below, above, right;
} equation;

FUNCTION realv flushed(realv weight, real tiny) { return fabs(weight) < tiny ? (realv)0 : weight; }

// `p` points to the level's own value, between those of its neighbours.
FUNCTION equation equation_of(const realv *p, realv below, realv above) {
    const equation result = {below, above, below * (p[-1] - p[0]) + above * (p[1] - p[0])};
    return result;
}

FUNCTION row eliminated(equation given, row under, real tiny) {
    const realv inverse = 1 / (1 + given.above + given.below - given.below * under.of_next);
    const row result = {(given.right + given.below * under.constant_term) * inverse, given.above * inverse,
                        flushed(given.below * inverse * under.of_top, tiny)};
    return result;
}

// Puts one more row into the expression for x at the bottom level.
FUNCTION void substitute(row *bottom, row last, real tiny) {
    bottom->constant_term += bottom->of_next * last.constant_term;
    bottom->of_top += bottom->of_next * last.of_top;
    bottom->of_next = flushed(bottom->of_next * last.of_next, tiny);
}

FUNCTION realv solved_at_top(equation top, row last, row bottom) {
    const realv pivot =
        1 + top.below * (1 - last.of_next - last.of_top) + top.above * (1 - bottom.of_next - bottom.of_top);
    return (top.right + top.below * last.constant_term + top.above * bottom.constant_term) / pivot;
}
