// GTBench's operators in C++ with OpenMP, on fields indexed [y][z][x]. `_columns.py` describes the solver.
// REAL names the precision. A thread owns whole planes of y, and vectors run along x.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <omp.h>

using real = REAL;
using index_t = std::int64_t;

// As `_cxx.py` lays it out.
struct Pass {
    index_t operators, nx, ny, nz, threads, scratch_size;
    const real *source, *base, *u, *v, *w, *factors;
    real *target, *scratch;
    double wx, wy, wz, tiny;
};

namespace {

enum Operator { HDIFF = 1, HADV = 2, VADV = 4, VDIFF = 8 };
constexpr index_t HALO = 3;
constexpr index_t STRIP = STRIP_BYTES / sizeof(real); // columns whose eliminated rows fit the nearest cache

inline real upwind(real m3, real m2, real m1, real here, real p1, real p2, real p3, real speed) {
    const real centred = (p3 - m3) - 9 * (p2 - m2) + 45 * (p1 - m1);
    const real damping = 20 * here - (p3 + m3) + 6 * (p2 + m2) - 15 * (p1 + m1);
    return speed * centred + std::abs(speed) * damping;
}

inline real flux(real m3, real m2, real m1, real p1, real p2, real p3) {
    const real rise = p1 - m1;
    const real unlimited = real(49.0 / 36) * rise - real(5.0 / 36) * (p2 - m2) + real(1.0 / 90) * (p3 - m3);
    // Infinity keeps the sign of a product that would underflow.
    return unlimited * (rise * real(INFINITY)) < 0 ? 0 : unlimited;
}

inline real flushed(real weight, real tiny) { return std::abs(weight) < tiny ? 0 : weight; }

template <bool ADVECTS> void step_horizontally(const Pass &pass, index_t j, real *line) {
    const index_t nx = pass.nx, plane = nx * pass.nz;
    const real wx = pass.wx, wy = pass.wy;
    for (index_t start = 0; start < plane; start += nx) {
        const real *y[2 * HALO + 1];
        for (index_t row = 0; row <= 2 * HALO; row++)
            y[row] = pass.source + (j + row - HALO + pass.ny) % pass.ny * plane + start;
        std::copy_n(y[HALO] + nx - HALO, HALO, line);
        std::copy_n(y[HALO], nx, line + HALO);
        std::copy_n(y[HALO], HALO, line + HALO + nx);
        const index_t at = j * plane + start;
        const real *base = pass.base + at, *u = pass.u + at, *v = pass.v + at;
        real *target = pass.target + at;
#pragma omp simd
        for (index_t i = 0; i < nx; i++) {
            const real *x = line + i;
            const real s3 = y[0][i], s2 = y[1][i], s1 = y[2][i], here = y[3][i];
            const real n1 = y[4][i], n2 = y[5][i], n3 = y[6][i];
            if constexpr (ADVECTS) {
                const real along_x = upwind(x[0], x[1], x[2], here, x[4], x[5], x[6], wx * u[i]);
                target[i] = base[i] - (along_x + upwind(s3, s2, s1, here, n1, n2, n3, wy * v[i]));
            } else {
                const real along_x = flux(x[1], x[2], here, x[4], x[5], x[6]) - flux(x[0], x[1], x[2], here, x[4], x[5]);
                const real along_y = flux(s2, s1, here, n1, n2, n3) - flux(s3, s2, s1, here, n1, n2);
                target[i] = here + (wx * along_x + wy * along_y);
            }
        }
    }
}

// The pointers are those of the strip's lowest level. `rows` has room for three values a level and column.
void advect_strip(const Pass &pass, const real *p, const real *w, const real *base, real *target, index_t count,
                  real *rows) {
    const index_t nx = pass.nx, top = pass.nz - 1;
    const real wz = pass.wz, tiny = pass.tiny;
    alignas(64) real constant[STRIP], of_next[STRIP], of_top[STRIP], x[STRIP], x_top[STRIP];
    alignas(64) real bottom_constant[STRIP], bottom_of_next[STRIP], bottom_of_top[STRIP];
    for (index_t i = 0; i < STRIP; i++) {
        constant[i] = of_next[i] = bottom_constant[i] = bottom_of_top[i] = 0;
        of_top[i] = bottom_of_next[i] = 1;
    }
    for (index_t k = 0; k < top; k++) {
        const real *here = p + k * nx, *lower = p + (k ? k - 1 : top) * nx, *face = w + k * nx;
        real *row = rows + 3 * k * STRIP;
#pragma omp simd
        for (index_t i = 0; i < count; i++) {
            const real below = wz * face[i], above = -wz * face[nx + i];
            const real inverse = 1 / (1 + below + above - below * of_next[i]);
            const real right = below * (constant[i] - (here[i] - lower[i])) + above * (here[nx + i] - here[i]);
            row[i] = constant[i] = right * inverse;
            row[STRIP + i] = of_next[i] = above * inverse;
            row[2 * STRIP + i] = of_top[i] = flushed(below * inverse * of_top[i], tiny);
            bottom_constant[i] += bottom_of_next[i] * constant[i];
            bottom_of_top[i] += bottom_of_next[i] * of_top[i];
            bottom_of_next[i] = flushed(bottom_of_next[i] * of_next[i], tiny);
        }
    }
#pragma omp simd
    for (index_t i = 0; i < count; i++) {
        const index_t at = top * nx + i;
        const real below = wz * w[at], above = -wz * w[at + nx];
        const real pivot = 1 + below * (1 - of_next[i] - of_top[i]) + above * (1 - bottom_of_next[i] - bottom_of_top[i]);
        const real right = below * (constant[i] - (p[at] - p[at - nx])) + above * (p[i] - p[at] + bottom_constant[i]);
        x[i] = x_top[i] = right / pivot;
        target[at] = base[at] + 2 * x[i];
    }
    for (index_t k = top - 1; k >= 0; k--) {
        const real *row = rows + 3 * k * STRIP;
#pragma omp simd
        for (index_t i = 0; i < count; i++) {
            x[i] = row[i] + row[2 * STRIP + i] * x_top[i] + row[STRIP + i] * x[i];
            target[k * nx + i] = base[k * nx + i] + 2 * x[i];
        }
    }
}

// All columns share the factors of diffusion, three a level.
void diffuse_strip(const Pass &pass, const real *q, real *target, index_t count, real *rows) {
    const index_t nx = pass.nx, top = pass.nz - 1;
    alignas(64) real constant[STRIP] = {}, bottom_constant[STRIP] = {}, x[STRIP], x_top[STRIP];
    for (index_t k = 0; k < top; k++) {
        const real *here = q + k * nx, *lower = q + (k ? k - 1 : top) * nx;
        const real of_next = pass.factors[3 * k], of_bottom = pass.factors[3 * k + 2];
#pragma omp simd
        for (index_t i = 0; i < count; i++) {
            const real bend = (here[nx + i] - here[i]) - (here[i] - lower[i]);
            rows[k * STRIP + i] = constant[i] = of_next * constant[i] + of_next * bend;
            bottom_constant[i] += of_bottom * constant[i];
        }
    }
    const real of_all = pass.factors[3 * top];
#pragma omp simd
    for (index_t i = 0; i < count; i++) {
        const index_t at = top * nx + i;
        x[i] = x_top[i] = of_all * ((q[i] - q[at]) - (q[at] - q[at - nx]) + constant[i] + bottom_constant[i]);
        target[at] = q[at] + 2 * x[i];
    }
    for (index_t k = top - 1; k >= 0; k--) {
        const real of_next = pass.factors[3 * k], of_top = pass.factors[3 * k + 1];
#pragma omp simd
        for (index_t i = 0; i < count; i++) {
            x[i] = rows[k * STRIP + i] + of_top * x_top[i] + of_next * x[i];
            target[k * nx + i] = q[k * nx + i] + 2 * x[i];
        }
    }
}

} // namespace

extern "C" void run_pass(const Pass *given) {
    const Pass &pass = *given;
    const index_t plane = pass.nx * pass.nz;
#pragma omp parallel for schedule(static) num_threads(pass.threads)
    for (index_t j = 0; j < pass.ny; j++) {
        real *scratch = pass.scratch + omp_get_thread_num() * pass.scratch_size;
        if (pass.operators & HDIFF) step_horizontally<false>(pass, j, scratch);
        if (pass.operators & HADV) step_horizontally<true>(pass, j, scratch);
        for (index_t left = 0; left < pass.nx; left += STRIP) {
            const index_t at = j * plane + left, count = std::min(STRIP, pass.nx - left);
            const real *so_far = pass.operators & (HDIFF | HADV) ? pass.target : pass.base;
            if (pass.operators & VADV) {
                advect_strip(pass, pass.source + at, pass.w + at + j * pass.nx, so_far + at, pass.target + at, count,
                             scratch);
                so_far = pass.target;
            }
            if (pass.operators & VDIFF) diffuse_strip(pass, so_far + at, pass.target + at, count, scratch);
        }
    }
}
