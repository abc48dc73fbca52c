/* The step's primitives on a CPU: one thread does all the work, V floats at a time. gpu.h has their twins. */
#include <math.h>
#include <stdint.h>

#if defined(__AVX512F__)
#define V 16
#define X86(name) _mm512_##name##_ps
#elif defined(__AVX__)
#define V 8
#define X86(name) _mm256_##name##_ps
#elif defined(__SSE2__)
#define V 4
#define X86(name) _mm_##name##_ps
#elif !defined(V)
#define V 4
#endif
#ifdef X86
#include <immintrin.h>
#endif

#define INLINE static inline __attribute__((always_inline))
#define FUNCTION static
#define AT(p) (*(vec *)(p))

#define BARRIER ((void)0)
#define EACH(i, count) for (idx i = 0, i##_end = (count); i < i##_end; i++)
#define EACH_VECTOR(i, count) for (idx i = 0, i##_end = (count); i < i##_end; i += V)
#define EACH_ROW EACH
#define ACROSS EACH
#define VECTORS_ACROSS EACH_VECTOR
#define OWNS_ROW(r) 1

typedef int64_t idx;
typedef float vec __attribute__((vector_size(V * 4), aligned(4), may_alias));
typedef int32_t mask __attribute__((vector_size(V * 4)));

#include "records.h"

/* ---- Vectors. NaN passes through them all, so that a diverged fit shows. ---- */

INLINE vec splat(float a) { return a - (vec){0}; }
INLINE vec only(mask m, vec a) { return (vec)(m & (mask)a); }

#ifdef X86
INLINE vec at_least(vec a, vec low) { return X86(max)(low, a); }
INLINE vec at_most(vec a, vec high) { return X86(min)(high, a); }
INLINE vec root(vec a) { return X86(sqrt)(a); }
#else
INLINE vec where(mask m, vec a, vec b) { return (vec)((m & (mask)a) | (~m & (mask)b)); }
INLINE vec at_least(vec a, vec low) { return where(a < low, low, a); }
INLINE vec at_most(vec a, vec high) { return where(a > high, high, a); }
INLINE vec root(vec a) {
    for (int i = 0; i < V; i++) a[i] = sqrtf(a[i]);
    return a;
}
#endif

INLINE float total(vec a) {
    float sum = 0;
    for (int i = 0; i < V; i++) sum += a[i];
    return sum;
}

INLINE vec pick(const float *source, const int *places) {
    vec picked = {0};
    for (int i = 0; i < V; i++) picked[i] = source[places[i]];
    return picked;
}

/* For |a| <= 60. exp(a) = 2^k exp(r) with |r| <= ln(2) / 2, where six Taylor terms reach float precision. */
INLINE vec exponential(vec a) {
    vec shifted = a * 1.44269504f + 12582912.f; /* 1.5 * 2^23 leaves k in the low bits */
    vec k = shifted - 12582912.f;
    vec r = a - k * 0.693359375f + k * 2.12194440e-4f;
    vec series = 1 + r * (1 + r * (1 / 2.f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r * (1 / 720.f))))));
    return series * (vec)(((mask)shifted + 127) << 23);
}

/* ---- Contexts ---- */

/* Lists the distinct contexts of the rows, counts their repeats, and gives each row its slot in that list.
 * `seen` remembers the latest slot by a context's low byte, so among more than 256 one may be listed twice. */
FUNCTION idx number_contexts(const int *context, idx rows, int *slot, int *distinct, int *repeats, int *seen) {
    int count = 0, differ = 0;
    for (idx r = 0; r < rows; r++) differ |= context[r] ^ context[0], slot[r] = 0;
    if (!differ) {
        distinct[0] = context[0], repeats[0] = rows;
        return 1;
    }
    for (idx r = 0; r < rows; r++) repeats[r] = 0;
    for (idx r = 0; r < rows; r++) {
        const int own = context[r], latest = seen[own & 255];
        const int known = (latest < count) & (distinct[latest] == own);
        slot[r] = seen[own & 255] = count + ((latest - count) & -known); /* a branch here would be a coin toss */
        distinct[count] = own;
        count += !known;
    }
    for (idx r = 0; r < rows; r++) repeats[slot[r]]++;
    return count;
}

#include "cpu_products.h"
