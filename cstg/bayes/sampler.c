/* Some sweeps of every chain. sweeps.py and prior.py explain it, and hold its twin in NumPy.
 *
 * `terms` counts the last one, which is all zero and stands in the empty slots.
 */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "../exponential.h"
#include "scales.h"

#define KINDS 5
#define CLASSES (2 * KINDS + 1) /* each kind of term, shared or not; and the empty term */

/* As PriorTables in prior.py. */
typedef struct {
    const idx *first, *second, *class_of;
    const double *log_shares, *entry, *kind_counts, *spread_counts;
} Prior;

/* As in sweeps.py. */
typedef struct { idx *seen; double *fitted, *inclusion; } Trace;

/* Each term's length and score beyond a model. */
typedef struct { double *lengths, *scores; } Remainder;

typedef struct {
    idx terms, slots;
    const double *gram;
    const Prior *prior;
    idx *held;
    double *inverse, *coefficients, *direction, *overlap, *log_odds;
    Remainder model, without; /* of the whole model, and of it without the slot that is being drawn */
    float *odds;
    idx *uses, class_counts[CLASSES], size; /* the terms that use each feature; and the features in use */
} Chain;

/* Counts `term` into the prior's tallies (change 1), or out of them (-1). */
static void tally(Chain *c, idx term, idx change) {
    const idx features[] = {c->prior->first[term], c->prior->second[term]};
    for (int k = 0; k < 2; k++) {
        c->size -= c->uses[features[k]] > 0;
        c->uses[features[k]] += change;
        c->size += c->uses[features[k]] > 0;
    }
    c->class_counts[c->prior->class_of[term]] += change;
}

/* overlap = row - direction . (the model's rows of the Gram matrix) */
static void find_overlap(Chain *c, const double *row) {
    const idx terms = c->terms;
    const double *rows[c->slots + 3];
    double shares[c->slots + 3], *restrict overlap = c->overlap;
    idx count = 0;
    for (idx s = 0; s < c->slots; s++)
        if (c->held[s] != terms - 1) rows[count] = c->gram + c->held[s] * terms, shares[count++] = c->direction[s];
    while (count % 4) rows[count] = row, shares[count++] = 0;
    memcpy(overlap, row, terms * sizeof(double));
    for (idx k = 0; k < count; k += 4)
        for (idx j = 0; j < terms; j++)
            overlap[j] -= shares[k] * rows[k][j] + shares[k + 1] * rows[k + 1][j] + shares[k + 2] * rows[k + 2][j] +
                          shares[k + 3] * rows[k + 3][j];
}

/* The rank-one change of a term that enters, or with a negative pivot of one that leaves: first to `without`. */
static void update_remainder(Chain *c, double pivot, double score) {
    const double *restrict overlap = c->overlap, step = score / fabs(pivot), scale = 1 / pivot;
    const double *restrict scores = c->model.scores, *restrict lengths = c->model.lengths;
    double *restrict new_scores = c->without.scores, *restrict new_lengths = c->without.lengths;
    for (idx j = 0; j < c->terms; j++) {
        new_scores[j] = scores[j] - overlap[j] * step;
        new_lengths[j] = lengths[j] - overlap[j] * overlap[j] * scale;
    }
}

/* And then to the model. */
static void update_model(Chain *c, double pivot, double score) {
    const double *restrict direction = c->direction;
    for (idx s = 0; s < c->slots; s++) {
        if (direction[s] == 0) continue;
        double *restrict row = c->inverse + s * c->slots, share = direction[s] / pivot;
        for (idx t = 0; t < c->slots; t++) row[t] += share * direction[t];
        c->coefficients[s] -= direction[s] * score / fabs(pivot);
    }
    const Remainder spare = c->model;
    c->model = c->without, c->without = spare;
}

static void fill(Chain *c, idx slot, idx term, double ridge) {
    const double *row = c->gram + term * c->terms;
    double *restrict direction = c->direction;
    memset(direction, 0, c->slots * sizeof(double));
    for (idx s = 0; s < c->slots; s++) {
        const double *restrict inverse = c->inverse + s * c->slots, share = row[c->held[s]];
        if (share != 0)
            for (idx t = 0; t < c->slots; t++) direction[t] += share * inverse[t];
    }
    find_overlap(c, row);
    direction[slot] = -1, c->held[slot] = term;
    const double pivot = fmax(c->overlap[term], 0) + ridge, score = c->model.scores[term];
    update_remainder(c, pivot, score);
    update_model(c, pivot, score);
}

/* Writes `without` for a slot that has a term, and leaves the model as it is. */
static void look_without(Chain *c, idx slot) {
    memcpy(c->direction, c->inverse + slot * c->slots, c->slots * sizeof(double));
    find_overlap(c, c->gram + (c->terms - 1) * c->terms);
    update_remainder(c, -c->direction[slot], c->coefficients[slot]);
}

/* Empties the slot of the last `look_without`. */
static void vacate(Chain *c, idx slot) {
    update_model(c, -c->direction[slot], c->coefficients[slot]);
    for (idx s = 0; s < c->slots; s++) c->inverse[s * c->slots + slot] = c->inverse[slot * c->slots + s] = 0;
    c->coefficients[slot] = 0, c->held[slot] = c->terms - 1;
}

/* Writes the prior's log odds of adding each term to the model that has been tallied. */
static void prior_odds(const Chain *c) {
    const Prior *p = c->prior;
    double kinds[KINDS], spreads[] = {p->spread_counts[0], p->spread_counts[1]}, all_kinds = 0, table[CLASSES][3] = {{0}};
    for (int k = 0; k < KINDS; k++) {
        all_kinds += kinds[k] = p->kind_counts[k] + c->class_counts[2 * k] + c->class_counts[2 * k + 1];
        spreads[0] += c->class_counts[2 * k], spreads[1] += c->class_counts[2 * k + 1];
    }
    const double all = all_kinds * (spreads[0] + spreads[1]), shared = log(spreads[0] / all), local = log(spreads[1] / all);
    for (int k = 0; k < 2 * KINDS; k += 2) {
        const double kind = log(kinds[k / 2]), entering[] = {0, p->entry[c->size], p->entry[c->size] + p->entry[c->size + 1]};
        for (int n = 0; n < 3; n++) table[k][n] = kind + shared + entering[n], table[k + 1][n] = kind + local + entering[n];
    }
    const idx *restrict uses = c->uses, *restrict first = p->first, *restrict second = p->second;
    double *restrict log_odds = c->log_odds;
    for (idx j = 0; j < c->terms; j++)
        log_odds[j] = table[p->class_of[j]][!uses[first[j]] + !uses[second[j]]] + p->log_shares[j];
}

/* Writes each term's odds for `slot`, and returns their sum. */
static double weigh(Chain *c, idx slot, const Remainder *rest, double ridge, double variance) {
    const idx terms = c->terms, empty = terms - 1;
    const double *restrict lengths = rest->lengths, *restrict scores = rest->scores, gain = 0.5 / variance;
    double *restrict log_odds = c->log_odds, top = -INFINITY, sum = 0, vacant = 0;
    float *restrict odds = c->odds;
    prior_odds(c);
    for (idx j = 0; j < terms; j++) {
        const double spread = 1 / ((lengths[j] > 0 ? lengths[j] : 0) + ridge);
        log_odds[j] += gain * scores[j] * scores[j] * spread, odds[j] = spread;
    }
    for (idx s = 0; s < c->slots; s++)
        if (s == slot || c->held[s] == empty) vacant++;
        else log_odds[c->held[s]] = -INFINITY, odds[c->held[s]] = 0;
    log_odds[empty] = log(vacant);
#pragma omp simd reduction(max : top)
    for (idx j = 0; j < terms; j++) top = log_odds[j] > top ? log_odds[j] : top;
    for (idx j = 0; j < terms; j++) odds[j] = exp_negative(log_odds[j] - top, -80) * sqrtf(odds[j]);
#pragma omp simd reduction(+ : sum)
    for (idx j = 0; j < terms; j++) sum += odds[j];
    return sum;
}

/* The first term at which the running sum of the odds passes `point`. */
static idx draw(const float *odds, idx terms, double point) {
    idx j = 0;
    for (; j + 4 < terms; j += 4) {
        const double block = ((double)odds[j] + odds[j + 1]) + ((double)odds[j + 2] + odds[j + 3]);
        if (block > point) break;
        point -= block;
    }
    while (j < terms - 1 && (point -= odds[j]) >= 0) j++;
    return j;
}

/* The likeliest term, if the odds of leaving the slot empty are under `doubt`. */
static idx best(const float *odds, idx terms, double doubt) {
    idx chosen = 0;
    for (idx j = 1; j < terms - 1; j++) chosen = odds[j] > odds[chosen] ? j : chosen;
    return odds[terms - 1] < doubt ? chosen : terms - 1;
}

/* Works out afresh what the moves update. */
static void factorise(Chain *c, const double *products, const double *ridges, idx features) {
    const idx slots = c->slots, terms = c->terms, empty = terms - 1;
    memset(c->inverse, 0, slots * slots * sizeof(double));
    memset(c->uses, 0, features * sizeof(idx));
    memset(c->class_counts, 0, sizeof c->class_counts);
    c->size = 0, c->uses[0] = 2 * slots + 1; /* the feature that stands for none is never new, and never counts */
    for (idx j = 0; j < terms; j++) c->model.lengths[j] = c->gram[j * terms + j], c->model.scores[j] = products[j];
    idx start[slots];
    for (idx s = 0; s < slots; s++) start[s] = c->held[s], c->held[s] = empty, c->coefficients[s] = 0;
    for (idx s = 0; s < slots; s++)
        if (start[s] != empty) fill(c, s, start[s], ridges[s]), tally(c, start[s], 1);
}

/* Draws every slot again, or without `points` takes its best term. The probabilities go into any `inclusion`. */
static void sweep(Chain *c, const double *ridges, double variance, const double *points, double doubt,
                  double *restrict inclusion) {
    const idx terms = c->terms, empty = terms - 1;
    for (idx slot = 0; slot < c->slots; slot++) {
        /* Most slots get their own term back, so the model is changed only once another has been drawn. */
        const idx before = c->held[slot];
        if (before != empty) look_without(c, slot), tally(c, before, -1);
        const double sum = weigh(c, slot, before == empty ? &c->model : &c->without, ridges[slot], variance);
        const double share = 1 / sum;
        if (inclusion)
            for (idx j = 0; j < terms; j++) inclusion[j] += share * c->odds[j];
        const idx term = points ? draw(c->odds, terms, points[slot] * sum) : best(c->odds, terms, doubt * sum);
        if (term != empty) tally(c, term, 1);
        if (term != before && before != empty) vacate(c, slot);
        if (term != before && term != empty) fill(c, slot, term, ridges[slot]);
    }
}

/* Takes `burn_in` sweeps and then the `sweeps` that fill the `trace`. `held` and `ridges` are (chains, slots). Without
 * `chance` it climbs. Returns 0 if it could not get its memory. */
int cstg_sweep(idx chains, idx sweeps, idx slots, idx terms, idx features, idx grid, idx burn_in, idx scale_every,
               const Numbers *numbers, const double *gram, const double *products, const double *scales, idx *held,
               double *ridges, const Prior *prior, const Chance *chance, const Trace *trace) {
    double coefficients[slots], variance = 1;
    double *room = malloc((7 * terms + (slots + 1) * slots + features) * sizeof(double));
    if (!room) return 0;
    double *inverse = room + 7 * terms, *direction = inverse + slots * slots;
    const Regression regression = {slots, terms, grid, numbers, gram, products, scales};
    const idx all = burn_in + sweeps;
    idx turn = 0;
    for (idx chain = 0; chain < chains; chain++, held += slots, ridges += slots) {
        Chain c = {terms, slots, gram, prior, held, inverse, coefficients, direction, room, room + terms,
                   {room + 2 * terms, room + 3 * terms}, {room + 4 * terms, room + 5 * terms},
                   (float *)(room + 6 * terms), (idx *)(direction + slots), {0}, 0};
        for (idx done = 0; done < all; done++) {
            if (done % scale_every == 0) {
                variance = draw_scales(&regression, held, ridges, chance, turn++, inverse);
                factorise(&c, products, ridges, features);
            }
            sweep(&c, ridges, variance, chance ? chance->points + (chain * all + done) * slots : NULL, numbers->doubt,
                  done < burn_in ? NULL : trace->inclusion + chain * terms);
            if (done < burn_in) continue;
            const idx at = (chain * sweeps + done - burn_in) * slots;
            memcpy(trace->seen + at, held, slots * sizeof(idx));
            memcpy(trace->fitted + at, coefficients, slots * sizeof(double));
        }
    }
    free(room);
    return 1;
}
