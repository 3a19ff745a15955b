// The steps before and between a classifier's matrix products.
#include "views.cuh"

constexpr float GRADIENT_NOISE = 0.25f;

// The threads stride over the result in raster order. It has one column more than `roots`: see
// `normalised` in gpudetect/describe/context.py.
KERNEL normalise(View roots, View energies, i64 rows, i64 columns, float* out) {
    stride_over(rows, columns + 1, thread_index(), i64(gridDim.x) * BLOCK, [&](i64 row, i64 k) {
        const float energy = read_as(energies, row) + GRADIENT_NOISE;
        out[row * (columns + 1) + k] =
            k < columns ? read_as(roots, row, k) * (1 / sqrtf(energy)) : logf(energy);
    });
}

DEVICE float least_in_warp(float value) {
    for (int bit = 1; bit < WARP; bit *= 2) {
        value = fminf(value, __shfl_sync(ALL_LANES, value, int(threadIdx.x % WARP) ^ bit));
    }
    return value;
}

// One warp a window, whose lanes stride over each part of its row of the result: the normalised
// `roots` of its cells and their energy, their shades `down`, and the darkest and the mean of the
// inner cells' shades `along`. See `Strips._windows` in gpudetect/group/strips.py.
KERNEL strip_windows(View centres, const float* __restrict__ roots,
                     const float* __restrict__ energies, const float* __restrict__ down,
                     const float* __restrict__ along, i64 cells, i64 half, i64 root_width,
                     i64 down_width, i64 along_width, i64 rows, float* __restrict__ out) {
    const int width = 2 * int(half) + 1;
    const i64 row = thread_index() / WARP;
    if (row >= rows) return;
    const int lane = threadIdx.x % WARP;
    const i64 first = clamp<i64>(read_as<i64>(centres, row) - half, 0, cells - width);
    const int root_count = width * int(root_width), down_count = width * int(down_width);
    float* histograms = out + row * (root_count + 1 + down_count + 2 * along_width);
    float* shades = histograms + root_count + 1;
    roots += first * root_width;
    down += first * down_width;
    along += first * along_width;

    float energy = 0;
    for (int cell = 0; cell < width; ++cell) energy += energies[first + cell];
    energy = energy / width + GRADIENT_NOISE;
    const float gain = 1 / sqrtf(energy);
    for (int i = lane; i < root_count; i += WARP) histograms[i] = roots[i] * gain;
    if (lane == 0) histograms[root_count] = logf(energy);

    float low = down[0], high = low;
    for (int i = lane; i < down_count; i += WARP) {
        low = fminf(low, down[i]);
        high = fmaxf(high, down[i]);
    }
    low = least_in_warp(low);
    high = -least_in_warp(-high);
    const auto shade = [&](float grey) {
        return fminf(fmaxf((grey - low) / (high - low + 8), -0.3f), 1.3f);
    };
    for (int i = lane; i < down_count; i += WARP) shades[i] = shade(down[i]);
#pragma unroll 1
    for (int i = lane; i < along_width; i += WARP) {
        float darkest = along[along_width + i], sum = darkest;
#pragma unroll 2
        for (int cell = 2; cell < width - 1; ++cell) {
            darkest = fminf(darkest, along[cell * along_width + i]);
            sum += along[cell * along_width + i];
        }
        shades[down_count + i] = shade(darkest);
        shades[down_count + along_width + i] = shade(sum / (width - 2));
    }
}

// The threads stride over `values` in raster order, and change them in place.
KERNEL rectify(View values, View biases, i64 rows, i64 columns) {
    stride_over(rows, columns, thread_index(), i64(gridDim.x) * BLOCK, [&](i64 row, i64 k) {
        float& value = element<float>(values, row, k);
        const float sum = value + element<float>(biases, k, 0);
        value = sum < 0 ? 0.0f : sum;
    });
}

// One thread a value.
KERNEL logistic(View logits, i64 rows, float* out) {
    const i64 row = thread_index();
    if (row < rows) out[row] = 0.5f + 0.5f * tanhf(0.5f * read_as(logits, row));
}
