/* The noise variance and the slab's widths, given one chain's model. Its twin is `_draw_scales` in sweeps.py. */
#include <math.h>
#include <stdint.h>

typedef int64_t idx;

/* Three numbers of Moments, with a `df` of 0 for None; and then the Slab. */
typedef struct { double total, least_unexplained, df, tail, widest, usual_width, doubt; } Numbers;

/* As in sweeps.py. */
typedef struct { const double *points, *jitter, *noise, *gumbel, *empty_widths, *filled_widths; } Chance;

/* `scales` has `grid` values. */
typedef struct {
    idx slots, terms, grid;
    const Numbers *numbers;
    const double *gram, *products, *scales;
} Regression;

/* Writes Cholesky's `factor` L (slots, slots) of the model's precision, and `half`, which is L^-1 products. */
static void cholesky(const Regression *r, const idx *held, const double *ridges, double *factor, double *half) {
    for (idx s = 0; s < r->slots; s++) {
        double *row = factor + s * r->slots;
        half[s] = r->products[held[s]];
        for (idx t = 0; t <= s; t++) {
            const double *earlier = factor + t * r->slots;
            double rest = r->gram[held[s] * r->terms + held[t]];
#pragma omp simd reduction(+ : rest)
            for (idx k = 0; k < t; k++) rest -= row[k] * earlier[k];
            row[t] = t < s ? rest / earlier[t] : sqrt(fmax(rest, 0) + ridges[s]);
            half[s] = t < s ? half[s] - row[t] * half[t] : half[s] / row[t];
        }
    }
}

/* The scale whose log odds and `gumbel` number are the highest, given the `squares` of so many `filled` slots. */
static double drawn_scale(const Regression *r, const double *squares, idx filled, const double *gumbel) {
    double top = -INFINITY, chosen = r->scales[0];
    for (idx g = 0; g < r->grid; g++) {
        const double scale = r->scales[g], unit = 1 / (r->numbers->tail * scale * scale);
        double misfit = 0, product = 1; /* one logarithm serves many slots */
        for (idx s = 0; s < r->slots; s++)
            if ((product *= 1 + squares[s] * unit) > 1e200) misfit += log(product), product = 1;
        const double merit = -(r->numbers->tail + 1) / 2 * (misfit + log(product)) - (filled + 1) * log(scale) + gumbel[g];
        if (merit > top) top = merit, chosen = scale;
    }
    return chosen;
}

/* Draws new `ridges` with the numbers of this `turn`, and returns the noise variance. `room` is (slots, slots). */
static double draw_scales(const Regression *r, const idx *held, double *ridges, const Chance *chance, idx turn,
                          double *room) {
    const Numbers *n = r->numbers;
    const idx slots = r->slots, empty = r->terms - 1, first = turn * slots;
    double values[slots], left = n->total, variance = 1;
    cholesky(r, held, ridges, room, values);
    for (idx s = 0; s < slots; s++) left -= values[s] * values[s];
    if (n->df) variance = (fmax(left, 0) + n->least_unexplained) / (chance ? chance->noise[turn] : n->df);

    /* Solving with the factor's transpose gives the coefficients, in standard errors. Their squares are kept. */
    idx filled = 0;
    for (idx s = 0; s < slots; s++) values[s] = values[s] / sqrt(variance) + (chance ? chance->jitter[first + s] : 0);
    for (idx s = slots - 1; s >= 0; s--) {
        const double *row = room + s * slots, coefficient = values[s] / row[s];
        for (idx t = 0; t < s; t++) values[t] -= row[t] * coefficient;
        values[s] = held[s] == empty ? 0 : coefficient * coefficient, filled += held[s] != empty;
    }
    if (!chance) {
        for (idx s = 0; s < slots; s++) ridges[s] = 1 / fmin(fmax(values[s], n->usual_width), n->widest);
        return variance;
    }
    const double scale = drawn_scale(r, values, filled, chance->gumbel + turn * r->grid);
    for (idx s = 0; s < slots; s++) {
        const double divisor = (held[s] == empty ? chance->empty_widths : chance->filled_widths)[first + s];
        ridges[s] = 1 / fmin((n->tail * scale * scale + values[s]) / divisor, n->widest);
    }
    return variance;
}
