/* The entry points on a CPU, where the active members take their turns in one scratch. */
#include "cpu.h"
#include "step.h"

void cstg_run(const Launch *s) {
#ifdef X86
    const unsigned control = _mm_getcsr();
    _mm_setcsr(control | 0x8040); /* the moments of closed gates decay into denormals, which are slow */
#endif
    for (idx place = 0; place < s->active_count; place++) {
        Work w = begin(s, place, s->members[s->active[place]].state, s->scratch);
        take_steps(&w);
    }
#ifdef X86
    _mm_setcsr(control);
#endif
}

void cstg_objective(const Launch *s) {
    for (idx place = 0; place < s->active_count; place++) {
        Work w = begin(s, place, s->members[s->active[place]].state, s->scratch);
        score(&w, s->objectives + place);
    }
}

/* The instructions that this build uses, as far as they change the rounding. */
const char *cstg_instructions(void) {
#if defined(__AVX512F__)
    return "AVX-512";
#elif defined(__AVX__) && defined(__FMA__)
    return "AVX with FMA";
#elif defined(__AVX__)
    return "AVX";
#elif defined(__SSE2__)
    return "SSE2";
#elif defined(__ARM_NEON)
    return "NEON";
#else
    return "plain C";
#endif
}

const char *cstg_compiler(void) {
#ifdef __clang__
    return __VERSION__;
#else
    return "GCC " __VERSION__;
#endif
}
