// Oriented rectangles and poses: see gpudetect/geometry.py and gpudetect/pose.py.
// Every kernel here has one thread a row.
#include "geometry.cuh"

constexpr int LEAST_POSE_HEIGHT = 6;

KERNEL rect_upright(View boxes, i64 rows, Rect* out) {
    const i64 row = thread_index();
    if (row >= rows) return;
    const auto side = [&](int column) { return read_as<double>(boxes, row, column); };
    const double x0 = side(0), y0 = side(1), x1 = side(2), y1 = side(3);
    out[row] = {float((x0 + x1) / 2), float((y0 + y1) / 2), float(x1 - x0), float(y1 - y0), 1, 0};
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

KERNEL pose_squared(View rects, i64 rows, Rect* out) {
    const i64 row = thread_index();
    if (row >= rows) return;
    const Rect rect = rect_at(rects, row);
    const float side = fmaxf(fmaxf(rect.height, rect.length / 4), float(LEAST_POSE_HEIGHT));
    out[row] = {rect.x, rect.y, side, side, rect.cos, rect.sin};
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

// See `_tight_boxes` in gpudetect/group/characters.py.
KERNEL outline_boxes(View rects, View axes, View scales, const float* outlines, i64 points,
                     i64 rows, Sides* out) {
    const i64 row = thread_index();
    if (row >= rows) return;
    const Rect rect = rect_at(rects, row), axis = rect_at(axes, row);
    const float scale = read_as(scales, row);
    const float left = rect.x - rect.length / 2 - axis.x, top = rect.y - rect.height / 2 - axis.y;
    Sides box = {3e38f, 3e38f, -3e38f, -3e38f};
    for (i64 point = row * points; point < (row + 1) * points; ++point) {
        const float x = left + (outlines[2 * point] + 0.5f) * scale;
        const float y = top + (outlines[2 * point + 1] + 0.5f) * scale;
        const float u = x * axis.cos + y * axis.sin, v = y * axis.cos - x * axis.sin;
        box = {fminf(box.left, u), fminf(box.top, v), fmaxf(box.right, u), fmaxf(box.bottom, v)};
    }
    const float half = scale / 2;
    out[row] = {box.left - half, box.top - half, box.right + half, box.bottom + half};
}
