// Runs step.cu on a CPU. Each thread of a block is a coroutine, which runs by itself up to its next barrier.
// So a thread sees all or nothing of what another does between two barriers, depending on their order,
// and a missing barrier makes the result depend on that order.
#include <math.h>
#include <setjmp.h>
#include <string.h>
#include <ucontext.h>

#include <algorithm>
#include <random>

static struct { unsigned x; } threadIdx, blockIdx;
static void barrier(int site);
using std::min;

#define __device__
#define __global__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __syncthreads() barrier(__COUNTER__)
#include "step.cu"

enum { SITES = __COUNTER__, FINISHED = -1, MOST_BYTES = 232448, STACK_BYTES = 32768 };
enum { FORWARDS, BACKWARDS, SHUFFLED };
float on_chip[MOST_BYTES / 4 + 1024];

static struct Thread { jmp_buf resume; int site; char stack[STACK_BYTES]; } threads[THREADS];
static jmp_buf scheduler;
static void (*kernel)(Launch);
static const Launch *argument;
static int skipped;

static void pause_at(int site) {
    threads[threadIdx.x].site = site;
    if (!_setjmp(threads[threadIdx.x].resume)) _longjmp(scheduler, 1);
}

static void barrier(int site) {
    if (site != skipped) pause_at(site);
}

static void live() {
    for (;;) pause_at(FINISHED), kernel(*argument);
}

static void start(unsigned thread) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = threads[thread].stack, context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&context, live, 0);
    threadIdx.x = thread;
    if (!_setjmp(scheduler)) setcontext(&context);
}

static void resume(unsigned thread) {
    threadIdx.x = thread;
    if (!_setjmp(scheduler)) _longjmp(threads[thread].resume, 1);
}

extern "C" int barrier_sites() { return SITES; }

// Returns what went wrong, or null. The barrier at the site `skip` is left out.
extern "C" const char *emulate(void (*entry)(Launch), const Launch *launch, int size, int block_threads, int shared_bytes,
                               int order, int skip) {
    if (size != sizeof(Launch) || block_threads != THREADS) return "the host and the kernel disagree on sizes";
    if (shared_bytes > MOST_BYTES) return "too much shared memory";
    kernel = entry, argument = launch, skipped = skip;
    std::mt19937 random(1);
    unsigned turns[THREADS];
    for (unsigned i = 0; i < THREADS; i++) {
        turns[i] = order == BACKWARDS ? THREADS - 1 - i : i;
        if (threads[i].site != FINISHED) start(i);
    }
    for (blockIdx.x = 0; blockIdx.x < (unsigned)launch->active_count; blockIdx.x++) {
        memset(on_chip, 0xFF, sizeof on_chip);  // NaN
        do {
            if (order == SHUFFLED) std::shuffle(turns, turns + THREADS, random);
            for (unsigned thread : turns) resume(thread);
            for (const Thread &thread : threads)
                if (thread.site != threads[0].site) return "the threads of a block wait at different barriers";
        } while (threads[0].site != FINISHED);
        for (unsigned i = shared_bytes; i < sizeof on_chip; i++)
            if (((unsigned char *)on_chip)[i] != 0xFF) return "a block wrote past its shared memory";
    }
    return nullptr;
}
