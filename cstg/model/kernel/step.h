/* The training step of one c-STG model, fused: draw, gather, forward, backward and AdamW, all in cache or on chip.
 *
 * This file and those that it includes are compiled twice: as C after cpu.h, and as CUDA after gpu.h. They compute
 * what stacked.py computes with autograd, and the tests hold the three together.
 *
 * On CUDA all threads of a block run this code, and share out the turns of these loops:
 *   EACH, EACH_VECTOR            among all threads, a float or a vector at a time
 *   EACH_ROW                     among teams of threads; OWNS_ROW tells whether a row is this team's
 *   ACROSS, VECTORS_ACROSS       among the lanes of a team, a float or a vector at a time
 * What one loop writes, another may touch only after a BARRIER, unless both deal their turns out alike. A function that
 * writes to the scratch ends with a barrier, unless it says otherwise.
 */
#include "layers.h"
#include "batch.h"
#include "network.h"
#include "losses.h"

#define VALIDATION_BLOCK 64 /* as in launch.py */

/* Starts work on the member in this place of the active ones, whose state is at `params`. */
INLINE Work begin(const Launch *s, idx place, float *params, float *scratch) {
    const Work w = {s, s->members + s->active[place], params, scratch, 0, 0};
    EACH_VECTOR(j, s->scratch_size) AT(scratch + j) = splat(0);
    BARRIER;
    return w;
}

/* AdamW for the parameters from `start` up to `stop`. It ends without a barrier. */
FUNCTION void adam(const Work *w, idx start, idx stop, float keep, float size, float epsilon) {
    const float beta1 = w->launch->beta1, beta2 = w->launch->beta2, *gradient = FLOATS(gradient) + start;
    float *params = w->params + start, *first = params + w->launch->size, *second = first + w->launch->size;
    EACH_VECTOR(j, stop - start) {
        const vec g = AT(gradient + j);
        const vec m = AT(first + j) = beta1 * AT(first + j) + (1 - beta1) * g;
        const vec v = AT(second + j) = beta2 * AT(second + j) + (1 - beta2) * g * g;
        AT(params + j) = keep * AT(params + j) - size * m / (root(v) + epsilon);
    }
}

/* Moves every layer that trains, by one row of the plan. */
FUNCTION void update(const Work *w, const float *plan) {
    const Launch *s = w->launch;
    for (idx l = 0; l <= s->last; l++) {
        const Layer layer = s->layers[l];
        const float rate = s->rates[l];
        if (rate == 0) continue;
        adam(w, layer.start, layer.bias_start, 1 - plan[0] * rate * s->decays[l], plan[1] * rate, plan[2]);
        adam(w, layer.bias_start, layer.end, 1, plan[1] * rate, plan[2]);
    }
    BARRIER;
}

FUNCTION void take_steps(Work *w) {
    const Launch *s = w->launch;
    resize(w, s->rows);
    for (idx step = 0; step < s->steps; step++) {
        const float *plan = s->plan + 4 * step;
        draw_rows(w, s->first_step + step);
        gather(w);
        predict(w);
        prepare_loss(w);
        differentiate_loss(w);
        differentiate(w, plan[3] * w->member->penalty);
        update(w, plan);
    }
}

/* Writes the member's mean penalised loss on its validation rows to `result`. */
FUNCTION void score(Work *w, double *result) {
    const idx count = w->member->validation_count;
    float *losses = FLOATS(losses), *costs = FLOATS(costs);
    double sum = 0;
    for (idx start = 0; start < count; start += VALIDATION_BLOCK) {
        resize(w, count - start < VALIDATION_BLOCK ? count - start : VALIDATION_BLOCK);
        take_validation_rows(w, start);
        gather(w);
        predict(w);
        prepare_loss(w);
        EACH(r, w->rows) losses[r] = loss_of_row(w, r);
        EACH(u, w->contexts) costs[u] = w->launch->hard ? 0 : cost_of_context(w, u);
        BARRIER;
        EACH(alone, 1)
            for (idx r = 0; r < w->rows; r++) sum += losses[r] + w->member->penalty * costs[INTS(slot)[r]];
    }
    EACH(alone, 1) *result = sum / count;
}
