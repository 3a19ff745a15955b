// Runs a one-dimensional grid on one host thread: blocks in turn, and a block's threads as fibers.
// Both orders are random, and no two threads keep in step except at a barrier. In half of the blocks
// one warp always goes first, and so gets as far ahead of the others as the barriers allow.
#pragma once
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <vector>

struct Index { unsigned x; };
static Index threadIdx, blockIdx, gridDim;

#ifdef __ELF__
extern "C" __attribute__((weak, visibility("hidden"))) char __start_shared_memory[],
    __stop_shared_memory[];
#endif

namespace emulator {

constexpr int MAX_THREADS = 1024, WARP_SIZE = 32, STACK_BYTES = 1 << 16;

// A fiber is started by ucontext, and then switched by _longjmp, which makes no system call.
struct Fiber {
    jmp_buf place;
    bool started;
    alignas(16) char stack[STACK_BYTES];
};

struct Threads {
    int size, members[MAX_THREADS];

    void add(int thread) { members[size++] = thread; }
};

static Fiber fibers[MAX_THREADS];
static jmp_buf scheduler;
static Threads ready, hurried, at_block_barrier, at_warp_barrier[MAX_THREADS / WARP_SIZE];
static int block_size, finished, hurried_warp;
static uint64_t random_state;
static void (*body)(void**);
static void** arguments;

static uint32_t random_below(uint32_t bound) {
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return uint32_t((random_state >> 32) * bound >> 32);
}

static void make_ready(int thread) {
    (thread / WARP_SIZE == hurried_warp ? hurried : ready).add(thread);
}

[[gnu::noinline]] static void suspend() {
    if (!_setjmp(fibers[threadIdx.x].place)) _longjmp(scheduler, 1);
}

static void fiber_main() {
    for (;;) {
        body(arguments);
        ++finished;
        suspend();
    }
}

[[gnu::noinline]] static void resume(Fiber& fiber) {
    if (_setjmp(scheduler)) return;
    if (fiber.started) _longjmp(fiber.place, 1);
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = fiber.stack;
    context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&context, fiber_main, 0);
    fiber.started = true;
    setcontext(&context);
}

static void wait_at(Threads& barrier, int parties) {
    barrier.add(threadIdx.x);
    if (barrier.size == parties) {
        while (barrier.size) make_ready(barrier.members[--barrier.size]);
    }
    suspend();
}

inline void block_barrier() { wait_at(at_block_barrier, block_size); }
inline void warp_barrier() { wait_at(at_warp_barrier[threadIdx.x / WARP_SIZE], WARP_SIZE); }

inline void maybe_yield() {
    if (random_below(4)) return;
    make_ready(threadIdx.x);
    suspend();
}

// False if some threads wait at a barrier that the others never reach.
static bool run_block() {
#ifdef __ELF__
    if (const auto bytes = __stop_shared_memory - __start_shared_memory) {
        memset(__start_shared_memory, 1 + random_below(255), bytes);
    }
#endif
    finished = 0;
    hurried_warp = random_below((block_size + WARP_SIZE - 1) / WARP_SIZE * 2);
    for (int thread = 0; thread < block_size; ++thread) make_ready(thread);
    while (ready.size || hurried.size) {
        Threads& pool = hurried.size ? hurried : ready;
        int& chosen = pool.members[random_below(pool.size)];
        threadIdx.x = chosen;
        chosen = pool.members[--pool.size];
        resume(fibers[threadIdx.x]);
    }
    if (finished == block_size) return true;
    for (Fiber& fiber : fibers) fiber.started = false;
    for (Threads& barrier : at_warp_barrier) barrier.size = 0;
    at_block_barrier.size = 0;
    return false;
}

static bool run_grid(void (*kernel)(void**), void** values, unsigned blocks, int threads,
                     uint64_t seed) {
    body = kernel, arguments = values, block_size = threads, random_state = seed;
    gridDim.x = blocks;
    std::vector<unsigned> order(blocks);
    std::iota(order.begin(), order.end(), 0);
    for (unsigned left = blocks; left; --left) {
        std::swap(order[random_below(left)], order[left - 1]);
        blockIdx.x = order[left - 1];
        if (!run_block()) return false;
    }
    return true;
}

}  // namespace emulator
