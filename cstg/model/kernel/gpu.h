/* The step's primitives on CUDA: one block of threads works on one member. cpu.h has their twins.
 *
 * The threads form TEAMS of 16 lanes, the unit to which rows are padded. A team takes whole rows, and a vector is one
 * float. Every sum is made by one thread in a fixed order, so that a result never depends on timing.
 */
#define THREADS 256 /* as in nvidia.py */
#define TEAMS (THREADS / 16)
#define THREAD ((idx)threadIdx.x)
#define TEAM (THREAD / 16)
#define LANE (THREAD % 16)

#define V 1
#define INLINE static __device__ __forceinline__
#define FUNCTION INLINE
#define AT(p) (*(float *)(p))

#define BARRIER __syncthreads()
#define EACH(i, count) for (idx i = THREAD, i##_end = (count); i < i##_end; i += THREADS)
#define EACH_VECTOR EACH
#define EACH_ROW(r, count) for (idx r = TEAM, r##_end = (count); r < r##_end; r += TEAMS)
#define ACROSS(j, count) for (idx j = LANE, j##_end = (count); j < j##_end; j += 16)
#define VECTORS_ACROSS ACROSS
#define OWNS_ROW(r) ((r) % TEAMS == TEAM)

typedef int idx;
typedef float vec;

#include "records.h"

/* ---- Vectors. NaN passes through them all, so that a diverged fit shows. ---- */

INLINE vec splat(float a) { return a; }
INLINE vec only(bool wanted, vec a) { return wanted ? a : 0; }
INLINE vec at_least(vec a, vec low) { return a < low ? low : a; }
INLINE vec at_most(vec a, vec high) { return a > high ? high : a; }
INLINE vec root(vec a) { return sqrtf(a); }
INLINE float total(vec a) { return a; }
INLINE vec pick(const float *source, const int *places) { return source[*places]; }
INLINE vec exponential(vec a) { return expf(a); }

/* ---- Contexts ---- */

/* Lists the distinct contexts of the rows, counts their repeats, and gives each row its slot in that list. */
INLINE idx number_contexts(const int *context, idx rows, int *slot, int *distinct, int *repeats, int *first) {
    EACH(r, rows) {
        idx earliest = r;
        for (idx other = r - 1; other >= 0; other--) earliest = context[other] == context[r] ? other : earliest;
        first[r] = earliest;
    }
    BARRIER;
    EACH(r, rows) {
        int before = 0, alike = 0;
        for (idx other = 0; other < rows; other++) {
            before += first[other] == other && other < first[r];
            alike += first[other] == r;
        }
        slot[r] = before;
        if (first[r] == r) distinct[before] = context[r], repeats[before] = alike;
    }
    BARRIER;
    idx last = rows - 1; /* the last row to bring a new context */
    while (first[last] != last) last--;
    return slot[last] + 1;
}

/* ---- Products ---- */

INLINE void store(const Product &p, const Finish &f, idx row, idx column, float sum) {
    const idx place = row * p.c_row + column;
    if (f.bias) sum += f.bias[column];
    if (f.add) sum += p.c[place];
    if (f.relu) sum = at_least(sum, 0);
    p.c[place] = f.alive ? only(f.alive[place] > 0, sum) : sum;
}

/* One column of four rows, which share each value of b. Transposed, each lane begins at another k, and so in another
 * bank of shared memory. */
INLINE void tile(const Product &p, const Finish &f, idx row, idx column, const bool transposed) {
    const float *a[4], *b = p.b + (transposed ? min(column, p.width - 1) * p.b_row : column);
    float sum[4] = {0, 0, 0, 0};
    for (int i = 0; i < 4; i++) a[i] = p.a + min(row + i, p.rows - 1) * p.a_row;
    const idx depth = transposed ? PAD(p.depth) : p.depth;
#pragma unroll 4
    for (idx step = 0; step < depth; step++) {
        const idx k = transposed ? step ^ LANE : step;
        const float value = b[transposed ? k : k * p.b_row];
        for (int i = 0; i < 4; i++) sum[i] += a[i][k * p.a_step] * value;
    }
    for (int i = 0; i < 4; i++)
        if (row + i < p.rows) store(p, f, row + i, column, sum[i]);
}

INLINE void tiles(const Product &p, const Finish &f, const bool transposed) {
    const idx width = PAD(p.width);
    EACH(place, (p.rows + 3) / 4 * width) tile(p, f, place / width * 4, place % width, transposed);
}

INLINE void multiply(Product p, Finish f) { tiles(p, f, false); }
INLINE void multiply_transposed(Product p, Finish f) { tiles(p, f, true); }
