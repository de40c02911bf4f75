// Runs a grid of one of CuPy's kernels, a block at a time. Where threads wait for each other, each is a fiber.
#include <stdint.h>

enum { WARP = 32, THREADS = 1024, STACK = 1 << 15 };
enum state { RUNNING, AT_BARRIER, RETURNED };

struct { unsigned x, y, z; } threadIdx, blockIdx, blockDim, gridDim;
uint64_t grid_values[THREADS];  // what each thread gave to a shuffle

static enum state states[THREADS];
static void *fibers[THREADS], *scheduler, **arguments;
static void (*kernel)(void **);

// Save the callee-saved registers on this stack, and restore them from another.
__attribute__((naked)) static void switch_stack(void **from, void *to) {
    __asm__("push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15;"
            "mov %rsp, (%rdi); mov %rsi, %rsp;"
            "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret");
}

static void yield(enum state state) {
    states[threadIdx.x] = state;
    switch_stack(&fibers[threadIdx.x], scheduler);
}

void grid_syncwarp(void) { yield(RUNNING); }
void grid_syncthreads(void) { yield(AT_BARRIER); }

static void thread_main(void) {
    kernel(arguments);
    yield(RETURNED);
}

// Each warp runs, its threads taking turns, until all of them stand at the block's barrier or have returned.
static void run_block_in_fibers(void) {
    // The odd 64 bytes keep the tops of the stacks in different cache sets.
    static _Alignas(64) void *stacks[THREADS][(STACK + 64) / sizeof(void *)];
    for (unsigned thread = 0; thread < blockDim.x; thread++) {
        void **top = stacks[thread] + STACK / sizeof(void *);
        top[-2] = thread_main;  // the address to return to, above six registers
        fibers[thread] = top - 8;
        states[thread] = RUNNING;
    }
    for (int waiting = 1; waiting;) {
        for (unsigned first = 0; first < blockDim.x; first += WARP)
            for (int running = 1; running;) {
                running = 0;
                for (threadIdx.x = first; threadIdx.x < first + WARP && threadIdx.x < blockDim.x; threadIdx.x++) {
                    if (states[threadIdx.x] == RUNNING) switch_stack(&scheduler, fibers[threadIdx.x]);
                    running |= states[threadIdx.x] == RUNNING;
                }
            }
        waiting = 0;
        for (unsigned thread = 0; thread < blockDim.x; thread++)
            if (states[thread] == AT_BARRIER) states[thread] = RUNNING, waiting = 1;
    }
}

void grid_run(void (*entry)(void **), void **pointers, unsigned blocks, unsigned threads, int in_fibers) {
    kernel = entry, arguments = pointers;
    gridDim.x = blocks, blockDim.x = threads;
    gridDim.y = gridDim.z = blockDim.y = blockDim.z = 1;
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++)
        if (in_fibers) run_block_in_fibers();
        else for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++) kernel(arguments);
}
