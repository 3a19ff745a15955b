// Types and helpers for every kernel. All launches use blocks of BLOCK threads, and every scalar
// parameter is an i64. Constants that Python also defines are held equal by a test.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

constexpr int BLOCK = 256;
constexpr int WARP = 32;
constexpr u32 ALL_LANES = 0xffffffffu;

#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK)
#define DEVICE static __device__ __forceinline__

// The byte of a class map, and fixed-point coordinates: see gpudetect/backend/protocol.py.
constexpr int FLAT = 0;
constexpr int DARK = 1;
constexpr int BRIGHT = 2;
constexpr int MIDDLE = 3;
constexpr int STRONG = 4;
constexpr int CONTRAST_SHIFT = 3;
constexpr int FIXED_BITS = 16;

constexpr u32 EACH_BYTE = 0x01010101u;

DEVICE i64 thread_index() { return i64(blockIdx.x) * BLOCK + threadIdx.x; }

template <class T>
DEVICE T clamp(T value, T low, T high) { return min(max(value, low), high); }

DEVICE int byte_of(u32 word, int index) { return (word >> (8 * index)) & 255; }

// Taken in double precision, so that it rounds to the same float as the host's does.
DEVICE float exact_log(double value) { return float(log(value)); }

// The last index in [0, size) whose key is at most `value`. Keys ascend, and the first qualifies.
template <class Key>
DEVICE int last_at_most(int size, i64 value, Key key) {
    int index = 0;
    while (size > 1) {
        const int half = size >> 1;
        if (key(index + half) <= value) index += half;
        size -= half;
    }
    return index;
}

// Two's complement makes the unsigned addition right for signed values too.
DEVICE void atomic_add(i64* total, i64 value) {
    atomicAdd(reinterpret_cast<u64*>(total), u64(value));
}

// A read of something that other threads are changing with atomics.
template <class T>
DEVICE T peek(const T* address) { return *static_cast<const volatile T*>(address); }
