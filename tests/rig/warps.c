// Runs a kernel with one fiber for each CUDA thread. Each runs until it meets a warp-wide operation, so that whatever
// only lockstep would make safe goes wrong; a block's warps take turns, so that they trample any memory they share.
#include <math.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

enum { WARP = 32, THREADS = 512, STACK = 1 << 16, COPIES = 256 };
enum { OK, DIVERGED };

static struct {
    jmp_buf resume;
    void *site; // of the operation it waits at; null once it has returned
    int given, seen[WARP], barriers;
    struct { char *to, *from; int size, group; } copies[COPIES]; // a queue of those that were started
    unsigned started, done, groups;
} fibers[THREADS];
static jmp_buf scheduler;
static int current, block, threads;
int rig_variant;
char maxsep_shared[1 << 16] __attribute__((aligned(16)));
static void (*kernel)(void *);
static void *arguments;

int maxsep_variant(void) { return rig_variant; }
int rig_tid_x(void) { return current; }
int rig_ctaid_x(void) { return block; }
int rig_ntid_x(void) { return threads; }
#define UNUSED(name) int rig_##name##_y(void) { return 0; } int rig_##name##_z(void) { return 0; }
UNUSED(tid) UNUSED(ctaid) UNUSED(ntid)

// Wait for the warp, and return what each thread gave.
static int *meet(int value, void *site) {
    fibers[current].given = value;
    fibers[current].site = site;
    if (!_setjmp(fibers[current].resume)) _longjmp(scheduler, 1);
    return fibers[current].seen;
}

void rig_syncwarp(int mask) { meet(0, __builtin_return_address(0)); }

void rig_syncthreads(void) {
    fibers[current].barriers++;
    meet(0, __builtin_return_address(0));
}

int rig_shuffle(int mode, int value, int operand) {
    return meet(value, __builtin_return_address(0))[mode == 0 ? operand : (current % WARP) ^ operand];
}

unsigned rig_ballot(int vote) {
    int *votes = meet(vote, __builtin_return_address(0));
    unsigned bits = 0;
    for (int member = 0; member < WARP; member++) bits |= (unsigned)votes[member] << member;
    return bits;
}

static void fiber(void) {
    for (;;) {
        meet(0, NULL);
        fibers[current].started = fibers[current].done = 0;
        kernel(arguments);
    }
}

static void step(int thread) {
    current = thread;
    if (!_setjmp(scheduler)) _longjmp(fibers[thread].resume, 1);
}

// Contexts only start the fibers: switching with them would cost a system call each time.
void rig_reset(void) {
    static char stacks[THREADS][STACK];
    static ucontext_t context;
    for (current = 0; current < THREADS; current++) {
        getcontext(&context);
        context.uc_stack.ss_sp = stacks[current];
        context.uc_stack.ss_size = STACK;
        makecontext(&context, fiber, 0);
        if (!_setjmp(scheduler)) setcontext(&context);
    }
}

// A warp that has reached more barriers than another, which still runs, waits for it.
static int is_held(int first, int size) {
    for (int other = 0; other < size; other += WARP)
        if (fibers[other].site && fibers[other].barriers < fibers[first].barriers) return 1;
    return 0;
}

int rig_block(void (*entry)(void *), void *pointers, int number, int size, int backwards) {
    kernel = entry, arguments = pointers, block = number, threads = size;
    for (int thread = 0; thread < size; thread++) fibers[thread].barriers = 0;
    for (int round = 0, waiting = 1; waiting; round++) {
        waiting = 0;
        for (int turn = 0; turn < size; turn += WARP) {
            int first = backwards ? size - WARP - turn : turn, given[WARP];
            if (round && !fibers[first].site) continue;
            if (round && is_held(first, size)) { waiting = 1; continue; }
            for (int member = 0; member < WARP; member++) step(first + (backwards ? WARP - 1 - member : member));
            for (int member = 0; member < WARP; member++) given[member] = fibers[first + member].given;
            for (int member = 0; member < WARP; member++) {
                if (fibers[first + member].site != fibers[first].site) return rig_reset(), DIVERGED;
                memcpy(fibers[first + member].seen, given, sizeof given);
            }
            waiting |= fibers[first].site != NULL;
        }
    }
    return OK;
}

// PTX instructions, no more exact than the hardware's.
static float flushed(float x) { return fabsf(x) < 0x1p-126f ? 0 : x; }
static double high_half(double x) { return *(uint32_t *)&x = 0, x; }
float rig_rsqrt_approx_ftz_f32(float x) { return 1 / sqrtf(flushed(x)); }
double rig_rsqrt_approx_ftz_f64(double x) { return high_half(1 / sqrt(x < 0x1p-1022 ? 0 : high_half(x))); }
float rig_ex2_approx_ftz_f32(float x) { return flushed(exp2f(x)); }
float rig_selp_f32(int mask, int bit, float x, float y) { return mask & bit ? x : y; }
double rig_selp_f64(int mask, int bit, double x, double y) { return mask & bit ? x : y; }
float rig_cvt_f32_f16(uint16_t bits) { return *(_Float16 *)&bits; }
uint16_t rig_cvt_rn_f16_f32(float x) { _Float16 half = x; return *(uint16_t *)&half; }
uint16_t rig_cvt_rn_bf16_f32(float x) {
    uint32_t bits = *(uint32_t *)&x, low = bits & 0xFFFF, high = bits >> 16;
    return isnan(x) ? 0x7FFF : high + (low > 0x8000 || (low == 0x8000 && high % 2));
}
void rig_red_global_add_f32(float *address, float x) { *address += x; }
void rig_red_global_add_f64(double *address, double x) { *address += x; }
void rig_prefetch_global_L2(char *address) {}

// An asynchronous copy spoils its target at once, and arrives as late as it may.
void rig_cp_async_cg_shared_global(char *to, char *from, int size, int wanted) {
    typeof(*fibers) *me = &fibers[current];
    if (!wanted) return;
    if (((uintptr_t)to | (uintptr_t)from) % 16 || me->started - me->done == COPIES) abort();
    me->copies[me->started++ % COPIES] = (typeof(*me->copies)){memset(to, 0xFF, 16), from, size, me->groups};
}
void rig_cp_async_commit_group(void) { fibers[current].groups++; }
void rig_cp_async_wait_group(int pending) {
    for (typeof(*fibers) *me = &fibers[current]; me->done != me->started; me->done++) {
        typeof(*me->copies) *copy = &me->copies[me->done % COPIES];
        if ((int)(me->groups - copy->group) <= pending) break;
        memcpy(memset(copy->to, 0, 16), copy->from, copy->size);
    }
}
