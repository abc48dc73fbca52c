/* The training step of one c-STG model, fused: gather, forward, backward and AdamW, all in cache.
 *
 * It computes what stacked.py computes with autograd, and the tests hold the two together.
 * Matrices are row-major, with rows padded by zeros to a multiple of 16 floats (see layout.py).
 * The structs are mirrored in fused.py.
 */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#ifdef __SSE2__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define V 16
#elif defined(__AVX__)
#define V 8
#else
#define V 4
#endif
#define INLINE static inline __attribute__((always_inline))
#define PAD(n) (((n) + 15) & ~(idx)15)
#define AT(p) (*(vec *)(p))
#define MAX_LAYERS 40
#define FEW_CONTEXTS 4096

typedef int64_t idx;
typedef float vec __attribute__((vector_size(V * 4), aligned(4), may_alias));
typedef int32_t mask __attribute__((vector_size(V * 4)));

enum { PLAIN, COUNT, COX }; /* the losses of layout.py */

typedef struct { idx inputs, outputs, start, bias_start, end, narrow; } Layer;

typedef struct {
    const Layer *layers;
    const float *x, *y, *contexts, *noise;
    const int32_t *context_of;
    idx layer_count, trunk_layers, weighted, intercept, graded, classes, table_columns, context_count, noise_mask, loss;
    float sigma, clip, beta1, beta2;
} Shared;

typedef struct {
    float *params, *first, *second;
    const int32_t *train, *validation, *columns, *gate_of;
    const float *centre, *scale, *prices, *offset; /* the offset may be NULL */
    idx train_count, validation_count;
    uint64_t key;
    float y_centre, y_scale, penalty, dispersion;
} Member;

/* ---- Vectors ---- */

INLINE vec splat(float a) { return a - (vec){0}; }
INLINE vec where(mask m, vec a, vec b) { return (vec)((m & (mask)a) | (~m & (mask)b)); }
INLINE vec only(mask m, vec a) { return (vec)(m & (mask)a); }

/* NaN passes through, so that a diverged fit shows. */
INLINE vec clamp(vec a, float low, float high) {
    a = where(a < low, splat(low), a);
    return where(a > high, splat(high), a);
}

INLINE float total(vec a) {
#if V == 16
    return _mm512_reduce_add_ps((__m512)a);
#else
    float sum = 0;
    for (int i = 0; i < V; i++) sum += a[i];
    return sum;
#endif
}

INLINE vec root(vec a) {
#if V == 16
    return (vec)_mm512_sqrt_ps((__m512)a);
#else
    for (int i = 0; i < V; i++) a[i] = sqrtf(a[i]);
    return a;
#endif
}

/* exp(a) = 2^k exp(r) with |r| <= ln(2) / 2, where six Taylor terms reach float precision. */
INLINE vec expv(vec a) {
    a = clamp(a, -60, 60);
    vec shifted = a * 1.44269504f + 12582912.f; /* 1.5 * 2^23 leaves k in the low bits */
    vec k = shifted - 12582912.f;
    vec r = a - k * 0.693359375f + k * 2.12194440e-4f;
    vec series = 1 + r * (1 + r * (1 / 2.f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r * (1 / 720.f))))));
    return series * (vec)(((mask)shifted + 127) << 23);
}

/* ---- Layers ---- */

typedef struct { const float *a; idx a_row, a_step; const float *b; idx depth, width; const float *bias; int add, relu; } Product;

INLINE void tile(const Product *p, float *c, idx row, idx column, const int rows, const int vectors) {
    vec sum[8][2];
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < vectors; j++)
            sum[i][j] = p->add ? AT(c + (row + i) * p->width + column + j * V)
                      : p->bias ? AT(p->bias + column + j * V) : splat(0);
    const float *a = p->a + row * p->a_row, *b = p->b + column;
    for (idx k = 0; k < p->depth; k++, a += p->a_step, b += p->width)
        for (int i = 0; i < rows; i++)
            for (int j = 0; j < vectors; j++) sum[i][j] += a[i * p->a_row] * AT(b + j * V);
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < vectors; j++)
            AT(c + (row + i) * p->width + column + j * V) = p->relu ? only(~(sum[i][j] < 0), sum[i][j]) : sum[i][j];
}

INLINE void strip(const Product *p, float *c, idx rows, idx column, const int vectors) {
    idx row = 0;
    if (V == 16 || vectors == 1)
        for (; row + 8 <= rows; row += 8) tile(p, c, row, column, 8, vectors);
    for (; row + 4 <= rows; row += 4) tile(p, c, row, column, 4, vectors);
    for (; row < rows; row++) tile(p, c, row, column, 1, vectors);
}

/* c[i] = start + sum over k of a[i * a_row + k * a_step] * b[k], for rows c[i] and b[k] of `width` floats. */
static void multiply(float *c, idx rows, Product p) {
    idx column = 0;
    for (; column + 2 * V <= p.width; column += 2 * V) strip(&p, c, rows, column, 2);
    if (column < p.width) strip(&p, c, rows, column, 1);
}

INLINE float dot(const float *a, const float *b, idx width) {
    vec sum = splat(0);
    for (idx j = 0; j < width; j += V) sum += AT(a + j) * AT(b + j);
    return total(sum);
}

static void forward(const Layer *l, const float *params, const float *in, float *out, idx rows, int relu) {
    idx wi = PAD(l->inputs), wo = PAD(l->outputs);
    const float *matrix = params + l->start, *bias = params + l->bias_start;
    if (!l->narrow) {
        multiply(out, rows, (Product){in, wi, 1, matrix, l->inputs, wo, bias, 0, relu});
        return;
    }
    for (idx o = 0; o < l->outputs; o++)
        for (idx r = 0; r < rows; r++) out[r * wo + o] = bias[o] + dot(in + r * wi, matrix + o * wi, wi);
}

/* Writes the layer's gradient, and the gradient of its input to (or, with `add`, onto) d_in, if there is one. */
static void backward(const Layer *l, const float *params, float *gradient, const float *in, const float *d_out,
                     float *d_in, int add, idx rows, float *turned) {
    idx wi = PAD(l->inputs), wo = PAD(l->outputs);
    const float *matrix = params + l->start;
    for (idx j = 0; j < wo; j += V) {
        vec sum = splat(0);
        for (idx r = 0; r < rows; r++) sum += AT(d_out + r * wo + j);
        AT(gradient + l->bias_start + j) = sum;
    }
    if (l->narrow) multiply(gradient + l->start, l->outputs, (Product){d_out, 1, wo, in, rows, wi, 0, 0, 0});
    else multiply(gradient + l->start, l->inputs, (Product){in, 1, wi, d_out, rows, wo, 0, 0, 0});
    if (!d_in) return;
    if (!l->narrow && (rows < 16 || rows * 16 < wo)) { /* turning the matrix would cost more than it saves */
        for (idx r = 0; r < rows; r++)
            for (idx i = 0; i < l->inputs; i++)
                d_in[r * wi + i] = (add ? d_in[r * wi + i] : 0) + dot(d_out + r * wo, matrix + i * wo, wo);
        return;
    }
    if (!l->narrow) {
        for (idx block = 0; block < l->inputs; block += 16) {
            idx stop = block + 16 < l->inputs ? block + 16 : l->inputs;
            for (idx o = 0; o < l->outputs; o++)
                for (idx i = block; i < stop; i++) turned[o * wi + i] = matrix[i * wo + o];
        }
        matrix = turned;
    }
    multiply(d_in, rows, (Product){d_out, wo, 1, matrix, l->outputs, wi, 0, add, 0});
}

static void through_relu(float *d, const float *out, idx count) {
    for (idx j = 0; j < count; j += V) AT(d + j) = only(AT(out + j) > 0, AT(d + j));
}

/* ---- One batch ---- */

typedef struct {
    const Shared *shared;
    const Member *member;
    idx gate, weight, intercept, predictor, last; /* places in the list of layers */
    idx gates, columns, rows, contexts;
    int hard, all_columns;
    float *out[MAX_LAYERS], *d_out[MAX_LAYERS], *turned[MAX_LAYERS];
    float *z, *x, *gated, *d_gated, *factor, *d_factor, *centre, *scale, *real, *prices, *gradient;
    float *time, *stratum, *risk, *expected;
    int32_t *row, *window, *slot, *slot_of, *slot_context;
    void *memory;
} Work;

static idx carve(Work *w, idx rows, float *base) {
    const Shared *s = w->shared;
    idx used = 0, wd = PAD(w->gates), wp = PAD(w->columns);
#define TAKE(field, count) (field = base ? (void *)(base + used) : NULL, used += PAD(count))
    for (idx l = 0; l < s->layer_count; l++) {
        const Layer *layer = s->layers + l;
        TAKE(w->out[l], rows * PAD(layer->outputs)), TAKE(w->d_out[l], rows * PAD(layer->outputs));
        TAKE(w->turned[l], layer->outputs * PAD(layer->inputs));
    }
    TAKE(w->z, rows * PAD(s->layers[0].inputs));
    TAKE(w->x, rows * wp), TAKE(w->gated, rows * wp), TAKE(w->d_gated, rows * wp);
    TAKE(w->factor, rows * wd), TAKE(w->d_factor, rows * wd);
    TAKE(w->centre, wp), TAKE(w->scale, wp), TAKE(w->real, wd), TAKE(w->prices, wd);
    TAKE(w->gradient, s->layers[w->last].end);
    TAKE(w->time, rows), TAKE(w->stratum, rows), TAKE(w->risk, rows), TAKE(w->expected, rows);
    TAKE(w->row, rows), TAKE(w->window, rows), TAKE(w->slot, rows), TAKE(w->slot_context, rows);
    TAKE(w->slot_of, s->context_count <= FEW_CONTEXTS ? s->context_count : 0);
    return used;
}

static int open_work(Work *w, const Shared *s, const Member *m, idx rows, int hard) {
    *w = (Work){.shared = s, .member = m, .hard = hard, .gate = s->trunk_layers, .last = s->layer_count - 1};
    w->weight = w->gate + s->weighted, w->intercept = w->weight + s->intercept, w->predictor = w->intercept + 1;
    w->gates = s->layers[w->gate].outputs, w->columns = s->layers[w->predictor].inputs;
    if (s->layer_count > MAX_LAYERS || !(w->memory = calloc(carve(w, rows, NULL) + 16, sizeof(float)))) return 0;
    carve(w, rows, (float *)(((uintptr_t)w->memory + 63) & ~(uintptr_t)63));
    memcpy(w->centre, m->centre, w->columns * sizeof(float));
    memcpy(w->scale, m->scale, w->columns * sizeof(float));
    memcpy(w->prices, m->prices, w->gates * sizeof(float));
    for (idx j = 0; j < w->gates; j++) w->real[j] = 1;
    w->all_columns = w->columns == s->table_columns;
    for (idx j = 0; j < w->columns; j++) w->all_columns &= m->columns[j] == j;
    return 1;
}

/* Copies the batch's rows, standardised, and lists its distinct contexts. */
static void gather(Work *w) {
    const Shared *s = w->shared;
    const idx q = s->layers[0].inputs, p = w->columns, wp = PAD(p);
    const int few = s->context_count <= FEW_CONTEXTS;
    const int32_t *columns = w->member->columns;
    const float clip = s->clip, *centre = w->centre, *scale = w->scale;
    w->contexts = 0;
    for (idx r = 0; r < w->rows; r++) {
        int32_t context = s->context_of[w->row[r]];
        if (few && w->slot_of[context]) {
            w->slot[r] = w->slot_of[context] - 1;
            continue;
        }
        for (idx j = 0; j < q; j++) w->z[w->contexts * PAD(q) + j] = s->contexts[context * q + j];
        w->slot_context[w->contexts] = context, w->slot[r] = w->contexts++;
        if (few) w->slot_of[context] = w->contexts;
    }
    for (idx u = 0; few && u < w->contexts; u++) w->slot_of[w->slot_context[u]] = 0;
    for (idx r = 0; r < w->rows; r++) {
        const float *source = s->x + w->row[r] * s->table_columns;
        float *x = w->x + r * wp;
        if (w->all_columns) memcpy(x, source, p * sizeof(float));
        else for (idx j = 0; j < p; j++) x[j] = source[columns[j]];
    }
    for (float *x = w->x, *end = x + w->rows * wp; x < end; x += wp)
        for (idx j = 0; j < wp; j += V) {
            vec value = (AT(x + j) - AT(centre + j)) * AT(scale + j);
            AT(x + j) = clamp(only(value == value, value), -clip, clip);
        }
}

INLINE const float *trunk_of(const Work *w) { return w->gate ? w->out[w->gate - 1] : w->z; }

static void predict(Work *w) {
    const Shared *s = w->shared;
    const float *params = w->member->params;
    const idx wd = PAD(w->gates), wp = PAD(w->columns);
    const int hard = w->hard, spread = w->columns != w->gates;
    for (idx l = 0; l < w->predictor; l++) {
        const float *in = l >= w->gate ? trunk_of(w) : l ? w->out[l - 1] : w->z;
        forward(s->layers + l, params, in, w->out[l], w->contexts, l < w->gate);
    }
    for (float *mu = w->out[w->gate], *end = mu + w->contexts * wd; mu < end; mu += V)
        if (!hard) AT(mu) = 1 / (1 + expv(-AT(mu)));
        else if (s->graded) AT(mu) = only(AT(mu) > 0, 2 / (1 + expv(-AT(mu))) - 1);
        else AT(mu) = only(AT(mu) > 0, splat(1));
    for (idx r = 0; r < w->rows; r++) {
        const float *mu = w->out[w->gate] + w->slot[r] * wd, *noise = s->noise + w->window[r], *x = w->x + r * wp;
        const float *weight = s->weighted ? w->out[w->weight] + w->slot[r] * wd : w->real;
        float *factor = w->factor + r * wd, *gated = w->gated + r * wp;
        for (idx j = 0; j < wd; j += V) {
            vec f = (hard ? AT(mu + j) : clamp(AT(mu + j) + AT(noise + j), 0, 1)) * AT(weight + j);
            if (spread) AT(factor + j) = f;
            else AT(gated + j) = f * AT(x + j);
        }
    }
    for (idx r = 0; spread && r < w->rows; r++)
        for (idx j = 0; j < w->columns; j++)
            w->gated[r * wp + j] = w->x[r * wp + j] * w->factor[r * wd + w->member->gate_of[j]];
    for (idx l = w->predictor; l <= w->last; l++)
        forward(s->layers + l, params, l > w->predictor ? w->out[l - 1] : w->gated, w->out[l], w->rows, l < w->last);
    const idx outputs = s->layers[w->last].outputs, wo = PAD(outputs);
    for (idx o = 0; s->intercept && o < outputs; o++)
        for (idx r = 0; r < w->rows; r++) w->out[w->last][r * wo + o] += w->out[w->intercept][w->slot[r] * wo + o];
    const float *offset = w->member->offset;
    for (idx o = 0; offset && o < outputs; o++)
        for (idx r = 0; r < w->rows; r++) w->out[w->last][r * wo + o] += w->member->y_scale * offset[w->row[r] * outputs + o];
}

INLINE float softplus(float a) { return fmaxf(a, 0) + log1pf(expf(-fabsf(a))); }

/* As compare, for the negative binomial. */
static double compare_counts(Work *w, int scored) {
    const Member *m = w->member;
    double sum = 0;
    for (idx r = 0; r < w->rows; r++) {
        const float *y = w->shared->y + 2 * (idx)w->row[r];
        const float log_odds = w->out[w->last][r * PAD(1)] / m->y_scale + m->y_centre + logf(m->dispersion * y[1]);
        const float odds = expf(log_odds > 60 ? 60 : log_odds);
        w->d_out[w->last][r * PAD(1)] = 2 * (odds / m->dispersion - y[0]) / (1 + odds) / (m->y_scale * w->rows);
        if (scored) sum += 2 * (y[0] * softplus(-log_odds) + softplus(log_odds) / m->dispersion);
    }
    return sum;
}

/* How far the rows from j on are at risk at the event of row r: 1 if they outlast it, and a half if they tie. */
INLINE vec at_risk(const Work *w, idx r, idx j) {
    const vec time = AT(w->time + j), half = splat(0.5f);
    return only(AT(w->stratum + j) == w->stratum[r], only(time > w->time[r], half) + only(time >= w->time[r], half));
}

/* As compare, for the partial likelihood among the batch's rows. */
static double compare_times(Work *w, int scored) {
    const float *out = w->out[w->last], *y = w->shared->y;
    const idx width = PAD(w->rows);
    float top = out[0];
    for (idx r = 1; r < w->rows; r++) top = out[r * PAD(1)] > top ? out[r * PAD(1)] : top;
    for (idx r = 0; r < width; r++) {
        const int real = r < w->rows;
        w->time[r] = real ? y[3 * (idx)w->row[r]] : -1, w->stratum[r] = real ? y[3 * (idx)w->row[r] + 2] : -1;
        w->risk[r] = real ? out[r * PAD(1)] - top : 0, w->expected[r] = 0;
    }
    for (idx j = 0; j < width; j += V) AT(w->risk + j) = expv(AT(w->risk + j));
    double sum = 0;
    for (idx r = 0; r < w->rows; r++) {
        if (!y[3 * (idx)w->row[r] + 1]) continue;
        vec others = splat(0);
        for (idx j = 0; j < width; j += V) others += at_risk(w, r, j) * AT(w->risk + j);
        const float hazard = 1 / (total(others) + w->risk[r] / 2);
        for (idx j = 0; j < width; j += V) AT(w->expected + j) += at_risk(w, r, j) * hazard;
        w->expected[r] += hazard / 2;
        if (scored) sum -= 2 * logf(hazard * w->risk[r]);
    }
    for (idx r = 0; r < w->rows; r++)
        w->d_out[w->last][r * PAD(1)] = 2 * (w->risk[r] * w->expected[r] - y[3 * (idx)w->row[r] + 1]) / w->rows;
    return sum;
}

/* Writes the gradient of the mean loss at the output. If `scored`, returns the sum of the losses. */
static double compare(Work *w, int scored) {
    const Shared *s = w->shared;
    if (s->loss != PLAIN) return s->loss == COUNT ? compare_counts(w, scored) : compare_times(w, scored);
    const idx wo = PAD(s->layers[w->last].outputs);
    const float share = 1.f / w->rows;
    double sum = 0;
    for (idx r = 0; r < w->rows; r++) {
        const float *out = w->out[w->last] + r * wo;
        float *d = w->d_out[w->last] + r * wo, y = (s->y[w->row[r]] - w->member->y_centre) * w->member->y_scale;
        if (s->classes == 0) {
            d[0] = 2 * (out[0] - y) * share;
            if (scored) sum += (out[0] - y) * (out[0] - y);
        } else if (s->classes == 2) {
            d[0] = (1 / (1 + expf(-out[0])) - y) * share;
            if (scored) sum += fmaxf(out[0], 0) - out[0] * y + log1pf(expf(-fabsf(out[0])));
        } else {
            float top = out[0], norm = 0;
            for (idx o = 1; o < s->classes; o++) top = out[o] > top ? out[o] : top;
            for (idx o = 0; o < s->classes; o++) norm += d[o] = expf(out[o] - top);
            for (idx o = 0; o < s->classes; o++) d[o] = (d[o] / norm - (o == (idx)y)) * share;
            if (scored) sum += logf(norm) + top - out[(idx)y];
        }
    }
    return sum;
}

/* From the gradient at the predictor's input to those of the gate and weight heads, summed by context. */
static void through_gates(Work *w, float penalty) {
    const Shared *s = w->shared;
    const idx wd = PAD(w->gates), wp = PAD(w->columns);
    const int hard = w->hard, weighted = s->weighted, graded = s->graded, spread = w->columns != w->gates;
    if (spread) {
        memset(w->d_factor, 0, w->rows * wd * sizeof(float));
        for (idx j = 0; j < w->columns; j++)
            for (idx r = 0, gate = w->member->gate_of[j]; r < w->rows; r++)
                w->d_factor[r * wd + gate] += w->d_gated[r * wp + j] * w->x[r * wp + j];
    }
    int32_t *count = w->slot_context; /* free again once the batch is gathered */
    memset(count, 0, w->contexts * sizeof(int32_t));
    for (idx r = 0; r < w->rows; r++) {
        const idx at = w->slot[r] * wd;
        const float *mu = w->out[w->gate] + at, *weight = weighted ? w->out[w->weight] + at : w->real;
        const float *noise = s->noise + w->window[r], *x = w->x + r * wp;
        const float *d_in = spread ? w->d_factor + r * wd : w->d_gated + r * wp;
        float *d_mu = w->d_out[w->gate] + at, *d_weight = w->d_out[w->weight] + at;
        count[w->slot[r]]++;
        for (idx j = 0; j < wd; j += V) {
            vec d = AT(d_in + j), gate = AT(mu + j);
            if (!spread) d *= AT(x + j);
            if (!hard) {
                vec raw = gate + AT(noise + j);
                gate = clamp(raw, 0, 1);
                AT(d_mu + j) += only(gate == raw, d * AT(weight + j));
            } else if (graded) {
                AT(d_mu + j) += only(gate > 0, d * AT(weight + j) * (1 - gate * gate) * 0.5f);
            }
            if (weighted) AT(d_weight + j) += d * gate;
        }
    }
    const float slope = penalty * 0.39894228f / s->sigma / w->rows, curve = -0.5f / (s->sigma * s->sigma);
    for (idx u = 0; !hard && u < w->contexts; u++)
        for (idx j = 0; j < wd; j += V) {
            vec mu = AT(w->out[w->gate] + u * wd + j), *d = &AT(w->d_out[w->gate] + u * wd + j);
            vec price = slope * count[u] * AT(w->prices + j);
            *d = (*d + price * expv(curve * mu * mu)) * mu * (1 - mu) * AT(w->real + j);
        }
}

static void differentiate(Work *w, float penalty) {
    const Shared *s = w->shared;
    const float *params = w->member->params;
    for (idx l = w->last; l >= w->predictor; l--) {
        const int inner = l > w->predictor;
        backward(s->layers + l, params, w->gradient, inner ? w->out[l - 1] : w->gated, w->d_out[l],
                 inner ? w->d_out[l - 1] : w->d_gated, 0, w->rows, w->turned[l]);
        if (inner) through_relu(w->d_out[l - 1], w->out[l - 1], w->rows * PAD(s->layers[l].inputs));
    }
    for (idx l = w->gate; l < w->predictor; l++)
        memset(w->d_out[l], 0, w->contexts * PAD(s->layers[l].outputs) * sizeof(float));
    through_gates(w, penalty);
    const idx outputs = s->layers[w->last].outputs, wo = PAD(outputs);
    for (idx o = 0; s->intercept && o < outputs; o++)
        for (idx r = 0; r < w->rows; r++) w->d_out[w->intercept][w->slot[r] * wo + o] += w->d_out[w->last][r * wo + o];
    /* Hard gates freeze the trunk and, unless they are graded, the gate head. */
    float *d_trunk = w->gate && !w->hard ? w->d_out[w->gate - 1] : NULL;
    for (idx l = w->gate + (w->hard && !s->graded); l < w->predictor; l++)
        backward(s->layers + l, params, w->gradient, trunk_of(w), w->d_out[l], d_trunk, l > w->gate, w->contexts,
                 w->turned[l]);
    for (idx l = w->gate - 1; d_trunk && l >= 0; l--) {
        through_relu(w->d_out[l], w->out[l], w->contexts * PAD(s->layers[l].outputs));
        backward(s->layers + l, params, w->gradient, l ? w->out[l - 1] : w->z, w->d_out[l],
                 l ? w->d_out[l - 1] : NULL, 0, w->contexts, w->turned[l]);
    }
}

static void adam(const Work *w, idx from, idx to, float keep, float size, float epsilon) {
    const float beta1 = w->shared->beta1, beta2 = w->shared->beta2, *gradient = w->gradient;
    float *params = w->member->params, *first = w->member->first, *second = w->member->second;
    for (idx j = from; j < to; j += V) {
        vec g = AT(gradient + j);
        vec m = AT(first + j) = beta1 * AT(first + j) + (1 - beta1) * g;
        vec v = AT(second + j) = beta2 * AT(second + j) + (1 - beta2) * g * g;
        AT(params + j) = keep * AT(params + j) - size * m / (root(v) + epsilon);
    }
}

/* SplitMix64, as engine.draws. */
INLINE uint64_t draw(uint64_t key, uint64_t place) {
    uint64_t bits = key + (place + 1) * 0x9E3779B97F4A7C15u;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
    return bits ^ bits >> 31;
}

/* ---- Entry points. Each returns 0 if it could not get its memory. ---- */

int cstg_run(const Shared *s, const Member *m, idx first_step, idx steps, idx rows, const float *plan,
             const float *rates, const float *decays, idx hard) {
    Work w;
    if (!open_work(&w, s, m, rows, hard)) return 0;
#ifdef __SSE2__
    const unsigned control = _mm_getcsr();
    _mm_setcsr(control | 0x8040); /* the moments of closed gates decay into denormals, which are slow */
#endif
    w.rows = rows;
    for (idx step = 0; step < steps; step++, plan += 4) {
        for (idx r = 0; r < rows; r++) {
            const uint64_t bits = draw(m->key, (first_step + step) * rows + r);
            w.row[r] = m->train[(bits >> 32) * m->train_count >> 32];
            w.window[r] = bits & s->noise_mask;
        }
        gather(&w);
        predict(&w);
        compare(&w, 0);
        differentiate(&w, plan[3] * m->penalty);
        for (idx l = 0; l < s->layer_count; l++) {
            const Layer *layer = s->layers + l;
            if (rates[l] == 0) continue;
            adam(&w, layer->start, layer->bias_start, 1 - plan[0] * rates[l] * decays[l], plan[1] * rates[l], plan[2]);
            adam(&w, layer->bias_start, layer->end, 1, plan[1] * rates[l], plan[2]);
        }
    }
#ifdef __SSE2__
    _mm_setcsr(control);
#endif
    free(w.memory);
    return 1;
}

int cstg_objective(const Shared *s, const Member *m, idx hard, double *result) {
    enum { BLOCK = 64 };
    Work w;
    if (!open_work(&w, s, m, BLOCK, hard)) return 0;
    double sum = 0, cost[BLOCK];
    for (idx start = 0; start < m->validation_count; start += BLOCK) {
        w.rows = m->validation_count - start < BLOCK ? m->validation_count - start : BLOCK;
        for (idx r = 0; r < w.rows; r++)
            w.row[r] = m->validation[start + r], w.window[r] = 61 * (start + r) & s->noise_mask;
        gather(&w);
        predict(&w);
        sum += compare(&w, 1);
        if (hard) continue;
        for (idx u = 0; u < w.contexts; u++) {
            cost[u] = 0;
            for (idx j = 0; j < w.gates; j++)
                cost[u] += m->prices[j] * 0.5f * erfcf(-w.out[w.gate][u * PAD(w.gates) + j] * 0.70710678f / s->sigma);
        }
        for (idx r = 0; r < w.rows; r++) sum += m->penalty * cost[w.slot[r]];
    }
    *result = sum / m->validation_count;
    free(w.memory);
    return 1;
}
