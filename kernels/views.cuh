// Arrays of any strides and of several types, which fused kernels take by value.
#pragma once
#include "common.cuh"

constexpr int FLOAT32 = 0;
constexpr int FLOAT64 = 1;
constexpr int INT32 = 2;
constexpr int INT64 = 3;
constexpr int BYTE = 4;

// Steps are in bytes. The type is the same for all threads, so no warp diverges on it.
struct View {
    i64 address, row_step, column_step, type;
};

template <class T>
DEVICE T& element(const View& view, i64 row, i64 column) {
    return *reinterpret_cast<T*>(view.address + row * view.row_step + column * view.column_step);
}

template <class T = float>
DEVICE T read_as(const View& view, i64 row, i64 column = 0) {
    if (view.type == FLOAT32) return T(element<float>(view, row, column));
    if (view.type == INT64) return T(element<i64>(view, row, column));
    if (view.type == FLOAT64) return T(element<double>(view, row, column));
    if (view.type == INT32) return T(element<int>(view, row, column));
    return T(element<u8>(view, row, column));
}

// An index as CuPy reads it: one outside the array wraps round.
DEVICE i64 wrapped(i64 index, i64 size) {
    if (index >= 0 && index < size) return index;
    index %= size;
    return index < 0 ? index + size : index;
}

// Calls `visit(row, column)` for the cells of a matrix from `first`, `stride` cells apart.
template <class Visit>
DEVICE void stride_over(i64 rows, i64 columns, i64 first, i64 stride, Visit visit) {
    const i64 down = stride / columns, across = stride % columns;
    for (i64 row = first / columns, column = first % columns; row < rows;) {
        visit(row, column);
        row += down;
        column += across;
        if (column >= columns) {
            column -= columns;
            ++row;
        }
    }
}
