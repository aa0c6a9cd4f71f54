// Each of a group's ITEMS work items prices STEPS vectors of options, and loads them all first.
// No pointer is RESTRICT, since an output may be an input.

KERNEL(ITEMS) black_scholes(const GLOBAL real *prices, const GLOBAL real *strikes, const GLOBAL real *maturities,
                            GLOBAL real *calls, GLOBAL real *puts, real rate, real drift, real spread,
                            int64 size) {
    const int64 first = (GROUP_ID * ITEMS * STEPS + LOCAL_ID) * LANES;
    realv price[STEPS], strike[STEPS], maturity[STEPS];
    UNROLL for (int step = 0; step < STEPS; step++) {
        const int64 i = first + step * ITEMS * LANES;
        price[step] = load_part(prices + i, size - i);
        strike[step] = load_part(strikes + i, size - i);
        maturity[step] = load_part(maturities + i, size - i);
    }
    UNROLL for (int step = 0; step < STEPS; step++) {
        const int64 i = first + step * ITEMS * LANES;
        const realv width = spread * sqrt(maturity[step]);
        const realv upper = (vector_log(price[step] / strike[step]) + drift * maturity[step]) / width;
        const realv lower = upper - REAL(0.5) * width;
        const realv discounted = strike[step] * vector_exp(-rate * maturity[step]);
        const realv forward = price[step] - discounted;
        const realv call =
            REAL(0.5) * (price[step] * vector_erf(upper) - discounted * vector_erf(lower) + forward);
        store_part(calls + i, size - i, call);
        store_part(puts + i, size - i, call - forward);
    }
}
