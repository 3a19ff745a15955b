// Enough of CUDA C++ for a host compiler to build the kernels. The threads are in fibers.h.
#pragma once
#include <math.h>

#include <cstring>
#include <type_traits>

#include "fibers.h"

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __align__(bytes) alignas(bytes)
// Blocks run one after another, so one copy serves. The section lets each start with garbage.
#ifdef __ELF__
#define __shared__ __attribute__((section("shared_memory"))) static
#else
#define __shared__ static
#endif

struct alignas(8) int2 { int x, y; };
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(16) int4 { int x, y, z, w; };
struct alignas(16) uint4 { unsigned x, y, z, w; };

inline int2 make_int2(int x, int y) { return {x, y}; }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
inline int4 make_int4(int x, int y, int z, int w) { return {x, y, z, w}; }
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }

// Mixed types do not compile: CUDA's overloads for them are too easy to misread.
template <class T> T min(T a, T b) { return b < a ? b : a; }
template <class T> T max(T a, T b) { return a < b ? b : a; }

inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }

inline float __int_as_float(int bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return unsigned((static_cast<unsigned long long>(high) << 32 | low) >> (shift & 31));
}

inline unsigned __vminu4(unsigned a, unsigned b) {
    unsigned result = 0;
    for (unsigned byte = 255; byte; byte <<= 8) result |= min(a & byte, b & byte);
    return result;
}

inline unsigned __vmaxu4(unsigned a, unsigned b) { return ~__vminu4(~a, ~b); }

// Other threads may run just before an atomic, which exposes code that acts on an earlier read.
template <class T, class Change>
T atomically(T* address, Change change) {
    emulator::maybe_yield();
    const T old = *address;
    *address = change(old);
    return old;
}

template <class T> using Operand = std::enable_if_t<std::is_integral_v<T>, T>;

template <class T> T atomicAdd(T* address, Operand<T> value) {
    return atomically(address, [=](T old) { return T(old + value); });
}

template <class T> T atomicMin(T* address, Operand<T> value) {
    return atomically(address, [=](T old) { return min(old, value); });
}

template <class T> T atomicMax(T* address, Operand<T> value) {
    return atomically(address, [=](T old) { return max(old, value); });
}

template <class T> T atomicOr(T* address, Operand<T> value) {
    return atomically(address, [=](T old) { return T(old | value); });
}

template <class T> T atomicCAS(T* address, Operand<T> expected, Operand<T> value) {
    return atomically(address, [=](T old) { return old == expected ? value : old; });
}

inline void __syncthreads() { emulator::block_barrier(); }

// Only whole warps take part.
template <class T> T __shfl_sync(unsigned lanes, T value, int lane) {
    static T offered[emulator::MAX_THREADS];
    if (lanes != ~0u) __builtin_trap();
    const unsigned thread = threadIdx.x;
    offered[thread] = value;
    emulator::warp_barrier();
    value = offered[thread - thread % emulator::WARP_SIZE + lane];
    emulator::warp_barrier();
    return value;
}

template <class T> T __shfl_up_sync(unsigned lanes, T value, unsigned distance) {
    const unsigned lane = threadIdx.x % emulator::WARP_SIZE;
    return __shfl_sync(lanes, value, int(lane >= distance ? lane - distance : lane));
}
