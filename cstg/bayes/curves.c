/* The inner products of every curve with eight vectors at once. curves.py explains it, and holds its twin in NumPy. */
#include <stdint.h>
#include <string.h>

#define AT_ONCE 8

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
        memset(sums, 0, sizeof sums);
        for (idx row = 0; row < rows; row++) {
            const Lanes forward = along[row] * vectors[row];
            sums[segment[row]] += vectors[row] - forward;
            sums[segment[row] + 1] += forward;
        }
        for (idx curve = 0; curve < curves; curve++) {
            if (!offered[curve]) continue;
            const float *own = heights + (place[column] * curves + curve) * knots;
            Lanes product = {0};
            for (idx knot = 0; knot < knots; knot++) product += own[knot] * sums[knot];
            for (idx k = 0; k < count; k++) products[(k * columns + column) * curves + curve] = product[k];
        }
    }
}
