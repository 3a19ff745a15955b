// Oriented rectangles and poses: see gpudetect/geometry.py and gpudetect/pose.py.
// Every kernel here has one thread a row.
#include "views.cuh"

constexpr int LEAST_POSE_HEIGHT = 6;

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

KERNEL rect_bounds(View rects, i64 rows, i64* out) {
    const i64 row = thread_index();
    if (row >= rows) return;
    const Rect rect = rect_at(rects, row);
    const float dx = (rect.length * fabsf(rect.cos) + rect.height * fabsf(rect.sin)) / 2;
    const float dy = (rect.height * fabsf(rect.cos) + rect.length * fabsf(rect.sin)) / 2;
    out[4 * row] = i64(floorf(rect.x - dx));
    out[4 * row + 1] = i64(floorf(rect.y - dy));
    out[4 * row + 2] = i64(floorf(rect.x + dx + 1));
    out[4 * row + 3] = i64(floorf(rect.y + dy + 1));
}

KERNEL rect_offsets(View rects, View frames, i64 rows, float2* out) {
    const i64 row = thread_index();
    if (row < rows) out[row] = offsets_in(rect_at(rects, row), rect_at(frames, row));
}

KERNEL rect_extents(View rects, View frames, i64 rows, Sides* out) {
    const i64 row = thread_index();
    if (row < rows) out[row] = extents_in(rect_at(rects, row), rect_at(frames, row));
}

KERNEL rect_share_inside(View rects, View frames, i64 rows, float* out) {
    const i64 row = thread_index();
    if (row >= rows) return;
    const Rect frame = rect_at(frames, row);
    const Sides box = extents_in(rect_at(rects, row), frame);
    const auto share = [](float low, float high, float half) {
        return fmaxf(fminf(high, half) - fmaxf(low, -half), 0.0f) / fmaxf(high - low, 1e-3f);
    };
    out[row] = share(box.left, box.right, frame.length / 2) *
               share(box.top, box.bottom, frame.height / 2);
}

KERNEL rect_within(View frames, View boxes, i64 rows, Rect* out) {
    const i64 row = thread_index();
    if (row >= rows) return;
    const Rect frame = rect_at(frames, row);
    const float left = read_as(boxes, row, 0), top = read_as(boxes, row, 1);
    const float right = read_as(boxes, row, 2), bottom = read_as(boxes, row, 3);
    const float2 centre = point_in(frame, (left + right) / 2, (top + bottom) / 2);
    out[row] = {centre.x, centre.y, right - left, bottom - top, frame.cos, frame.sin};
}

KERNEL rect_grown(View rects, View along, View down, i64 rows, Rect* out) {
    const i64 row = thread_index();
    if (row >= rows) return;
    Rect rect = rect_at(rects, row);
    rect.length += 2 * read_as(along, row);
    rect.height += 2 * read_as(down, row);
    out[row] = rect;
}

KERNEL rect_sloped(View rects, View slopes, i64 rows, Rect* out) {
    const i64 row = thread_index();
    if (row >= rows) return;
    const Rect rect = rect_at(rects, row);
    const float slope = read_as(slopes, row), norm = sqrtf(1 + slope * slope);
    out[row] = {rect.x, rect.y, rect.length, rect.height, (rect.cos - slope * rect.sin) / norm,
                (rect.sin + slope * rect.cos) / norm};
}

// In double, as a float32 over an int64 scale is in the array form.
KERNEL sampling_grid(View rects, View scales, i64 height, i64 width, i64 rows, Affine* out) {
    const i64 row = thread_index();
    if (row >= rows) return;
    const Rect rect = rect_at(rects, row);
    const double scale = read_as<double>(scales, row);
    const double across = rect.length / (scale * width), down = rect.height / (scale * height);
    const double xu = across * rect.cos, yu = across * rect.sin;
    const double xv = -down * rect.sin, yv = down * rect.cos;
    const double u = (width - 1) / 2.0, v = (height - 1) / 2.0;
    const double x0 = rect.x / scale - 0.5 - u * xu - v * xv;
    const double y0 = rect.y / scale - 0.5 - u * yu - v * yv;
    const auto fixed = [](double pixels) { return i64(rint(pixels * (1 << FIXED_BITS))); };
    out[row] = {fixed(x0), fixed(xu), fixed(xv), fixed(y0), fixed(yu), fixed(yv)};
}

KERNEL pose_changed(View poses, View changes, i64 rows, Rect* out) {
    const i64 row = thread_index();
    if (row >= rows) return;
    const Rect pose = rect_at(poses, row);
    const auto change = [&](int k) { return fminf(fmaxf(read_as(changes, row, k), -1.5f), 1.5f); };
    const float2 centre = point_in(pose, change(0) * pose.height, change(1) * pose.height);
    const float side = fmaxf(pose.height * expf(change(2)), float(LEAST_POSE_HEIGHT));
    const float2 way = rightward(atan2f(pose.sin, pose.cos) + atan2f(change(4), change(3)) / 2);
    out[row] = {centre.x, centre.y, side, side, way.x, way.y};
}

KERNEL pose_direction(View angles, i64 rows, float2* out) {
    const i64 row = thread_index();
    if (row < rows) out[row] = rightward(read_as(angles, row));
}

KERNEL plane_at(View planes, View wanted, View scales, View firsts, View lasts, i64 plane_count,
                i64 rows, i64* out) {
    const i64 row = thread_index();
    if (row >= rows) return;
    const i64 plane = wrapped(read_as<i64>(planes, row), plane_count);
    const double ratio = read_as<double>(wanted, row) / read_as<double>(scales, plane);
    const int climb = ilogb(fmin(fmax(ratio, 1.0 / (1 << 20)), 1e18));
    out[row] = clamp(plane + climb, read_as<i64>(firsts, plane), read_as<i64>(lasts, plane));
}
