// Oriented rectangles, as gpudetect/geometry.py defines them.
#pragma once
#include "views.cuh"

struct Rect {
    float x, y, length, height, cos, sin;
};

struct Sides {
    float left, top, right, bottom;
};

DEVICE Rect rect_at(const View& view, i64 row) {
    const auto field = [&](int column) { return element<float>(view, row, column); };
    return {field(0), field(1), field(2), field(3), field(4), field(5)};
}

DEVICE float2 offsets_in(const Rect& rect, const Rect& frame) {
    const float dx = rect.x - frame.x, dy = rect.y - frame.y;
    return make_float2(dx * frame.cos + dy * frame.sin, dy * frame.cos - dx * frame.sin);
}

DEVICE Sides extents_in(const Rect& rect, const Rect& frame) {
    const float2 centre = offsets_in(rect, frame);
    const float cos = fabsf(rect.cos * frame.cos + rect.sin * frame.sin);
    const float sin = fabsf(rect.sin * frame.cos - rect.cos * frame.sin);
    const float du = (rect.length * cos + rect.height * sin) / 2;
    const float dv = (rect.length * sin + rect.height * cos) / 2;
    return {centre.x - du, centre.y - dv, centre.x + du, centre.y + dv};
}

// The point that is `u` along a frame and `v` down it.
DEVICE float2 point_in(const Rect& frame, float u, float v) {
    return make_float2(frame.x + u * frame.cos - v * frame.sin,
                       frame.y + u * frame.sin + v * frame.cos);
}

// sinf and cosf need local memory for huge angles, and sincospi does not. In double, it also keeps
// the sign of the cosine of a rounded right angle, which decides the way that a column points.
DEVICE float2 rightward(float angle) {
    double sin, cos;
    sincospi(angle * 0.31830988618379067154, &sin, &cos);
    return make_float2(fabsf(float(cos)), float(cos < 0 ? -sin : sin));
}
