/* The entry points on CUDA, where each active member has a block of its own. */
#include "gpu.h"
#include "step.h"

extern __shared__ float on_chip[]; /* the scratch, and then the state, as far as they fit */

INLINE float *scratch_of_block(const Launch *s) {
    return s->scratch ? s->scratch + (long long)blockIdx.x * s->scratch_size : on_chip;
}

INLINE void copy(float *to, const float *from, idx count) {
    EACH(j, count) to[j] = from[j];
    BARRIER;
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) cstg_run(const Launch launch) {
    const Launch *s = &launch;
    float *home = s->members[s->active[blockIdx.x]].state;
    float *state = s->state_on_chip ? on_chip + s->scratch_size : home;
    if (s->state_on_chip) copy(state, home, 3 * s->size);
    Work w = begin(s, blockIdx.x, state, scratch_of_block(s));
    take_steps(&w);
    if (s->state_on_chip) copy(home, state, 3 * s->size);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) cstg_objective(const Launch launch) {
    const Launch *s = &launch;
    Work w = begin(s, blockIdx.x, s->members[s->active[blockIdx.x]].state, scratch_of_block(s));
    score(&w, s->objectives + blockIdx.x);
}
