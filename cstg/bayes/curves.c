/* The inner products of every curve with eight vectors at once. curves.py explains it, and holds its twin in NumPy. */
#include <stdint.h>
#include <string.h>

#define AT_ONCE 8
#define CURVES_AT_ONCE 7 /* whose sums do not wait for one another */

typedef int64_t idx;
typedef float Lanes __attribute__((vector_size(AT_ONCE * sizeof(float)), aligned(sizeof(float))));

/* The arrays are those of Curves. Of `vectors` (rows, AT_ONCE), the first `count` get their `products`
 * (count, columns, curves). */
void cstg_curve_products(idx count, idx columns, idx curves, idx knots, idx rows, const uint8_t *segment,
                         const float *along, const float *heights, const idx *place, const uint8_t *offered,
                         const Lanes *vectors, float *products) {
    Lanes sums[knots];
    for (idx column = 0; column < columns; column++, segment += rows, along += rows, offered += curves) {
        if (!memchr(offered, 1, curves)) continue;
        const float *own = heights + place[column] * curves * knots;
        for (idx at = 0; at < curves * knots; at += 16) __builtin_prefetch(own + at);
        memset(sums, 0, sizeof sums);
        for (idx row = 0; row < rows; row++) {
            const Lanes forward = along[row] * vectors[row];
            sums[segment[row]] += vectors[row] - forward;
            sums[segment[row] + 1] += forward;
        }
        for (idx first = 0; first < curves; first += CURVES_AT_ONCE) {
            const idx start = first + CURVES_AT_ONCE > curves ? curves - CURVES_AT_ONCE : first;
            Lanes found[CURVES_AT_ONCE] = {{0}};
            for (idx knot = 0; knot < knots; knot++)
                for (idx c = 0; c < CURVES_AT_ONCE; c++) found[c] += own[(start + c) * knots + knot] * sums[knot];
            for (idx k = 0; k < count; k++)
                for (idx c = 0; c < CURVES_AT_ONCE; c++)
                    products[(k * columns + column) * curves + start + c] = offered[start + c] * found[c][k];
        }
    }
}
