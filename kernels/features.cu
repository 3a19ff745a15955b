// The steps round a classifier's matrix products: see gpudetect/classifiers.py, and `normalised` in
// gpudetect/describe/context.py.
#include "views.cuh"

constexpr float GRADIENT_NOISE = 0.25f;

// The threads stride over the result in raster order. It has one column more than `roots`.
KERNEL normalise(View roots, View energies, i64 rows, i64 columns, float* out) {
    stride_over(rows, columns + 1, thread_index(), i64(gridDim.x) * BLOCK, [&](i64 row, i64 k) {
        const float energy = read_as(energies, row) + GRADIENT_NOISE;
        out[row * (columns + 1) + k] =
            k < columns ? read_as(roots, row, k) * (1 / sqrtf(energy)) : logf(energy);
    });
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
