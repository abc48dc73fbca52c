/* The sweeps of the spike-and-slab Gibbs sampler. gibbs.py explains them and holds their twin in NumPy.
 *
 * The terms are padded to whole blocks with ones that are all zero, and have no prior weight.
 */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "../exponential.h"

#define EMPTY (-1)
#define BLOCK 16
#define REBUILD 16 /* sweeps between two fresh starts of the running sums, whose rounding errors add up */
#define EACH_TERM(c) for (idx j = 0, terms = (c)->terms & -BLOCK; j < terms; j++) /* says that no loop has a rest */

typedef int64_t idx;

/* What a model leaves of the moments (outputs, terms) and of the terms' norms (terms,), and what it explains. */
typedef struct { float *left, *free; double explained; } Remainder;

typedef struct {
    idx terms, outputs, slots;
    const float *gram, *moments; /* (terms, terms) and (outputs, terms) */
    const double *widths;        /* (slots,) */
    int32_t *held, *filled;      /* (slots,) each slot's term, and the first `size` slots that have one */
    idx size;
    double *inverse, *column;    /* (slots, slots), and room for one column of it */
    float *overlap, *weight;     /* (terms,) scratch */
    Remainder model, without;    /* of the whole model, and of it without the slot that is being drawn */
} Chain;

/* Writes `without`: the remainder once a slot has joined (scale > 0) or left, given its `column` of the inverse. */
static void pivot_remainder(Chain *c, const double *column, double scale) {
    const idx size = c->size;
    const float *rows[size + 1];
    float shares[size + 1], *restrict overlap = c->overlap, *restrict free = c->without.free;
    for (idx k = 0; k < size; k++) rows[k] = c->gram + c->held[c->filled[k]] * c->terms, shares[k] = column[c->filled[k]];
    for (idx block = 0; block < c->terms; block += BLOCK) {
        typedef float half __attribute__((vector_size(2 * BLOCK), aligned(4), may_alias));
        half low = {0}, high = {0};
        for (idx k = 0; k < size; k++) {
            const half *row = (const half *)(rows[k] + block);
            low += shares[k] * row[0], high += shares[k] * row[1];
        }
        ((half *)(overlap + block))[0] = low, ((half *)(overlap + block))[1] = high;
    }
    const float *restrict free_before = c->model.free, factor = scale;
    EACH_TERM(c) free[j] = free_before[j] - factor * overlap[j] * overlap[j];
    c->without.explained = c->model.explained;
    for (idx o = 0; o < c->outputs; o++) {
        double effect = 0;
        for (idx k = 0; k < size; k++) effect += column[c->filled[k]] * c->moments[o * c->terms + c->held[c->filled[k]]];
        c->without.explained += scale * effect * effect;
        const float *restrict before = c->model.left + o * c->terms, step = scale * effect;
        float *restrict left = c->without.left + o * c->terms;
        EACH_TERM(c) left[j] = before[j] - step * overlap[j];
    }
}

/* Makes that change, with the column in c->column. */
static void pivot_model(Chain *c, double scale) {
    const double *restrict column = c->column;
    for (idx k = 0; k < c->size; k++) {
        double *restrict row = c->inverse + c->filled[k] * c->slots, share = scale * column[c->filled[k]];
        for (idx t = 0; t < c->slots; t++) row[t] += share * column[t];
    }
    const Remainder spare = c->model;
    c->model = c->without, c->without = spare;
}

static void put(Chain *c, idx slot, int32_t term) {
    const float *row = c->gram + term * c->terms;
    double norm = row[term], *restrict column = c->column;
    memset(column, 0, c->slots * sizeof(double));
    for (idx k = 0; k < c->size; k++) {
        const double *restrict inverse = c->inverse + c->filled[k] * c->slots, share = row[c->held[c->filled[k]]];
        for (idx t = 0; t < c->slots; t++) column[t] -= inverse[t] * share;
    }
    for (idx k = 0; k < c->size; k++) norm += column[c->filled[k]] * row[c->held[c->filled[k]]];
    const double scale = 1 / (fmax(norm, 0) + 1 / c->widths[slot]);
    column[slot] = 1, c->held[slot] = term, c->filled[c->size++] = slot;
    pivot_remainder(c, column, scale);
    pivot_model(c, scale);
}

/* Empties `slot`, whose remainder is already in `without`. */
static void take(Chain *c, idx slot) {
    memcpy(c->column, c->inverse + slot * c->slots, c->slots * sizeof(double));
    pivot_model(c, -1 / c->column[slot]);
    for (idx s = 0; s < c->slots; s++) c->inverse[s * c->slots + slot] = c->inverse[slot * c->slots + s] = 0;
    idx k = 0;
    while (c->filled[k] != slot) k++;
    c->held[slot] = EMPTY, c->filled[k] = c->filled[--c->size];
}

static void rebuild(Chain *c) {
    memset(c->inverse, 0, c->slots * c->slots * sizeof(double));
    memcpy(c->model.left, c->moments, c->outputs * c->terms * sizeof(float));
    EACH_TERM(c) c->model.free[j] = c->gram[j * c->terms + j];
    c->model.explained = c->size = 0;
    for (idx s = 0; s < c->slots; s++)
        if (c->held[s] != EMPTY) put(c, s, c->held[s]);
}

/* Writes each term's weight for a slot of this `width`. Returns their sum, and in `log_factor` what divided them. */
static float weigh(Chain *c, const Remainder *rest, float width, float noise, const float *restrict prior, float *log_factor) {
    const float gain = 0.5f * width / noise, *restrict free = rest->free;
    float *restrict weight = c->weight, *restrict shrink = c->overlap, top = 0, sum = 0;
    EACH_TERM(c) shrink[j] = 1 / sqrtf(1 + width * (free[j] > 0 ? free[j] : 0)), weight[j] = 0;
    for (idx o = 0; o < c->outputs; o++) {
        const float *restrict left = rest->left + o * c->terms;
        EACH_TERM(c) weight[j] += gain * left[j] * left[j] * shrink[j] * shrink[j];
    }
    const idx count = c->terms & -BLOCK;
#pragma omp simd reduction(max : top)
    for (idx j = 0; j < count; j++) top = weight[j] > top ? weight[j] : top;
    EACH_TERM(c) weight[j] = prior[j] * exp_negative(weight[j] - top, -60) * shrink[j];
    for (idx o = 1; o < c->outputs; o++) EACH_TERM(c) weight[j] *= shrink[j];
#pragma omp simd reduction(+ : sum)
    for (idx j = 0; j < count; j++) sum += weight[j];
    *log_factor = top;
    return sum;
}

/* The first term at which the running sum of the weights passes `point`, if there is one. */
static int32_t find(const float *weight, idx terms, double point) {
    idx j = 0;
    for (; j + BLOCK < terms; j += BLOCK) {
        float quarters[4] = {0};
        for (idx k = 0; k < BLOCK; k += 4)
            for (idx lane = 0; lane < 4; lane++) quarters[lane] += weight[j + k + lane];
        const float block = (quarters[0] + quarters[1]) + (quarters[2] + quarters[3]);
        if (block > point) break;
        point -= block;
    }
    for (; j < terms; j++)
        if ((point -= weight[j]) < 0) return j;
    return EMPTY;
}

/* Returns 0 if it could not get its memory. */
int cstg_sweep(idx terms, idx outputs, idx slots, idx burn_in, idx sweeps, double total, const float *gram,
               const float *moments, const float *prior, const double *widths, const double *fill_odds,
               const double *chi_squares, const double *uniforms, int32_t *held, float *restrict inclusion) {
    float *floats = malloc((2 * outputs + 4) * terms * sizeof(float)), *left = floats + 4 * terms;
    if (!floats) return 0;
    double inverse[slots * slots], column[slots];
    int32_t filled[slots];
    Chain c = {terms, outputs, slots, gram, moments, widths, held, filled, 0, inverse, column, floats, floats + terms,
               {left, floats + 2 * terms, 0}, {left + outputs * terms, floats + 3 * terms, 0}};
    for (idx sweep = 0; sweep < burn_in + sweeps; sweep++) {
        if (sweep % REBUILD == 0) rebuild(&c);
        const float noise = fmax(total - c.model.explained, 1e-4 * total) / chi_squares[sweep];
        for (idx slot = 0; slot < slots; slot++) {
            /* Most slots get their own term back, so the model is changed only once another has been drawn. */
            const int had = held[slot] != EMPTY;
            if (had) pivot_remainder(&c, inverse + slot * slots, -1 / inverse[slot * slots + slot]);
            float log_factor;
            const float full = weigh(&c, had ? &c.without : &c.model, widths[slot], noise, prior, &log_factor);
            const double empty = exp(-log_factor) / fill_odds[c.size - had];
            const double sum = full + empty + 1e-30, point = *uniforms++ * sum;
            const float share = 1 / sum, *restrict weight = c.weight;
            if (sweep >= burn_in) EACH_TERM(&c) inclusion[j] += share * weight[j];
            const int32_t term = point < empty ? EMPTY : find(weight, terms, point - empty);
            if (term == held[slot]) continue;
            if (had) take(&c, slot);
            if (term != EMPTY) put(&c, slot, term);
        }
    }
    free(floats);
    return 1;
}
