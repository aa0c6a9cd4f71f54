// Each work item makes one vector of particles.

KERNEL(ITEMS) rambo(const GLOBAL real *RESTRICT polar, const GLOBAL real *RESTRICT azimuth,
                    const GLOBAL real *RESTRICT product, GLOBAL real *RESTRICT momenta, int64 size) {
    const int64 i = (GROUP_ID * ITEMS + LOCAL_ID) * LANES;
    const realv u = load_part(polar + i, size - i), turns = load_part(azimuth + i, size - i);
    const realv energy = -vector_log(load_part(product + i, size - i));
    const realv across = 2 * energy * sqrt(u * (1 - u));
    const realv x = across * vector_sin_of_turns(turns), y = across * vector_cos_of_turns(turns);
    const realv z = energy * (2 * u - 1);
    UNROLL for (int lane = 0; lane < LANES; lane++) {
        if (i + lane >= size) break;
        GLOBAL real *momentum = momenta + 4 * (i + lane);
        momentum[0] = LANE(energy, lane);
        momentum[1] = LANE(x, lane);
        momentum[2] = LANE(y, lane);
        momentum[3] = LANE(z, lane);
    }
}
