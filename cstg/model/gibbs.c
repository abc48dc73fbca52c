/* The sweeps of the spike-and-slab Gibbs sampler. gibbs.py explains them and holds their twin in NumPy. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define EMPTY (-1)
#define BLOCK 32
#define REBUILD 16 /* sweeps between two fresh starts of the running sums, whose rounding errors add up */

typedef int64_t idx;

typedef struct {
    idx terms, outputs, slots;
    const float *gram, *moments; /* (terms, terms) and (outputs, terms) */
    const double *widths;        /* (slots,) */
    int32_t *held;               /* (slots,) */
    double *inverse, *column;    /* (slots, slots), and room for one column of it */
    float *left, *free;          /* (outputs, terms) and (terms,): what the model leaves of moments and of norms */
    float *overlap, *weight;     /* (terms,) scratch */
    double explained;
} Chain;

/* exp(a) for a <= 0, in a form that compilers vectorise. */
static inline float exp_negative(float a) {
    a = a < -60 ? -60 : a;
    union { float real; int32_t bits; } shifted = {a * 1.44269504f + 12582912.f}, power;
    float k = shifted.real - 12582912.f, r = a - k * 0.693359375f + k * 2.12194440e-4f;
    power.bits = (int32_t)((uint32_t)(shifted.bits + 127) << 23);
    return power.real * (1 + r * (1 + r * (1 / 2.f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f))))));
}

/* Takes `slot` into the model (sign 1) or out of it (sign -1), given its column of the inverse. */
static void pivot(Chain *c, idx slot, double sign) {
    const idx terms = c->terms, slots = c->slots;
    const double *column = c->column, scale = sign / column[slot];
    float *restrict overlap = c->overlap, *restrict free = c->free;
    memset(overlap, 0, terms * sizeof(float));
    for (idx s = 0; s < slots; s++) {
        if (c->held[s] == EMPTY) continue;
        const float *restrict row = c->gram + c->held[s] * terms, share = column[s];
        for (idx j = 0; j < terms; j++) overlap[j] += share * row[j];
        for (idx t = 0; t < slots; t++) c->inverse[s * slots + t] += scale * column[s] * column[t];
    }
    for (idx j = 0; j < terms; j++) free[j] -= (float)scale * overlap[j] * overlap[j];
    for (idx o = 0; o < c->outputs; o++) {
        double effect = 0;
        for (idx s = 0; s < slots; s++)
            if (c->held[s] != EMPTY) effect += column[s] * c->moments[o * terms + c->held[s]];
        c->explained += scale * effect * effect;
        float *restrict left = c->left + o * terms, step = scale * effect;
        for (idx j = 0; j < terms; j++) left[j] -= step * overlap[j];
    }
}

static void put(Chain *c, idx slot, int32_t term) {
    const float *row = c->gram + term * c->terms;
    double norm = row[term];
    memset(c->column, 0, c->slots * sizeof(double));
    for (idx s = 0; s < c->slots; s++)
        if (c->held[s] != EMPTY)
            for (idx t = 0; t < c->slots; t++) c->column[t] -= c->inverse[s * c->slots + t] * row[c->held[s]];
    for (idx s = 0; s < c->slots; s++)
        if (c->held[s] != EMPTY) norm += c->column[s] * row[c->held[s]];
    norm = fmax(norm, 0) + 1 / c->widths[slot];
    c->column[slot] = 1, c->held[slot] = term;
    for (idx s = 0; s < c->slots; s++) c->column[s] /= norm;
    pivot(c, slot, 1);
}

static void take(Chain *c, idx slot) {
    memcpy(c->column, c->inverse + slot * c->slots, c->slots * sizeof(double));
    pivot(c, slot, -1);
    for (idx s = 0; s < c->slots; s++) c->inverse[s * c->slots + slot] = c->inverse[slot * c->slots + s] = 0;
    c->held[slot] = EMPTY;
}

static void rebuild(Chain *c) {
    int32_t held[c->slots];
    memset(c->inverse, 0, c->slots * c->slots * sizeof(double));
    memcpy(c->left, c->moments, c->outputs * c->terms * sizeof(float));
    for (idx j = 0; j < c->terms; j++) c->free[j] = c->gram[j * c->terms + j];
    c->explained = 0;
    for (idx s = 0; s < c->slots; s++) held[s] = c->held[s], c->held[s] = EMPTY;
    for (idx s = 0; s < c->slots; s++)
        if (held[s] != EMPTY) put(c, s, held[s]);
}

/* Writes each term's weight for the empty `slot`, and returns the log of the factor that they were divided by. */
static float weigh(Chain *c, idx slot, float noise, const float *restrict prior) {
    const idx terms = c->terms;
    const float width = c->widths[slot], gain = 0.5f * width / noise, *restrict free = c->free;
    float *restrict weight = c->weight, *restrict shrink = c->overlap, top = 0;
    for (idx j = 0; j < terms; j++) shrink[j] = 1 / sqrtf(1 + width * (free[j] > 0 ? free[j] : 0)), weight[j] = 0;
    for (idx o = 0; o < c->outputs; o++) {
        const float *restrict left = c->left + o * terms;
        for (idx j = 0; j < terms; j++) weight[j] += gain * left[j] * left[j] * shrink[j] * shrink[j];
    }
#pragma omp simd reduction(max : top)
    for (idx j = 0; j < terms; j++) top = weight[j] > top ? weight[j] : top;
    for (idx j = 0; j < terms; j++) weight[j] = prior[j] * exp_negative(weight[j] - top);
    for (idx o = 0; o < c->outputs; o++)
        for (idx j = 0; j < terms; j++) weight[j] *= shrink[j];
    return top;
}

static inline float sum_of(const float *values, idx count) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (idx j = 0; j < count; j++) sum += values[j];
    return sum;
}

/* The first term at which the running sum of the weights passes `point`, if there is one. */
static int32_t find(const float *weight, idx terms, double point) {
    idx j = 0;
    for (double block; j + BLOCK < terms && (block = sum_of(weight + j, BLOCK)) <= point; j += BLOCK) point -= block;
    for (; j < terms; j++)
        if ((point -= weight[j]) < 0) return j;
    return EMPTY;
}

/* Returns 0 if it could not get its memory. */
int cstg_sweep(idx terms, idx outputs, idx slots, idx sweeps, double total, const float *gram, const float *moments,
               const float *prior, const double *widths, const double *fill_odds, const double *chi_squares,
               const double *uniforms, int32_t *held, float *inclusion) {
    double *doubles = malloc((slots + 1) * slots * sizeof(double) + (outputs + 3) * terms * sizeof(float));
    if (!doubles) return 0;
    float *floats = (float *)(doubles + (slots + 1) * slots);
    Chain c = {terms, outputs, slots, gram, moments, widths, held, doubles + slots, doubles,
               floats + 3 * terms, floats, floats + terms, floats + 2 * terms, 0};
    for (idx sweep = 0; sweep < sweeps; sweep++) {
        if (sweep % REBUILD == 0) rebuild(&c);
        const float noise = fmax(total - c.explained, 1e-4 * total) / chi_squares[sweep];
        for (idx slot = 0; slot < slots; slot++) {
            if (held[slot] != EMPTY) take(&c, slot);
            idx filled = 0;
            for (idx s = 0; s < slots; s++) filled += held[s] != EMPTY;
            const double empty = exp(-weigh(&c, slot, noise, prior)) / fill_odds[filled];
            const double sum = sum_of(c.weight, terms) + empty + 1e-30, point = *uniforms++ * sum;
            const float share = 1 / sum;
            for (idx j = 0; j < terms; j++) inclusion[j] += share * c.weight[j];
            const int32_t term = point < empty ? EMPTY : find(c.weight, terms, point - empty);
            if (term != EMPTY) put(&c, slot, term);
        }
    }
    free(doubles);
    return 1;
}
