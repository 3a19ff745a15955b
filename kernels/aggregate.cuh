// Totals of real numbers in fixed point, which do not depend on the order of the atomics.
#pragma once
#include "common.cuh"

constexpr float AGGREGATE_UNIT = 65536.0f;
constexpr float AGGREGATE_LIMIT = 1099511627776.0f;  // 2^40

DEVICE i64 to_fixed(float value) {
    return i64(rintf(fminf(fmaxf(value, -AGGREGATE_LIMIT), AGGREGATE_LIMIT) * AGGREGATE_UNIT));
}

DEVICE float from_fixed(i64 total) { return float(total) / AGGREGATE_UNIT; }

// As in reduce.cu, an atomic that could change nothing is left out.
DEVICE void add_to(i64* total, i64 value) {
    if (value) atomic_add(total, value);
}

DEVICE void raise_to(i64* total, i64 value) {
    if (value > peek(total)) atomicMax(total, value);
}
