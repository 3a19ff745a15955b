// Where patches are cut: see `Pyramid` in gpudetect/segment.py, and `geometry.sampling_grid`.
// Every kernel here has one thread a row.
#include "geometry.cuh"

// Each plane's scale, and the first and last plane of its pyramid.
struct Levels {
    View scale, first, last;
    i64 planes;
};

DEVICE i64 level_for(const Levels& levels, i64 plane, double scale) {
    plane = wrapped(plane, levels.planes);
    const double ratio = scale / read_as<double>(levels.scale, plane);
    const i64 wanted = plane + ilogb(fmin(fmax(ratio, 1.0 / (1 << 20)), 1e18));
    return clamp(wanted, read_as<i64>(levels.first, plane), read_as<i64>(levels.last, plane));
}

// In double, as a float32 over an int64 scale is in the array form.
DEVICE Affine grid_over(const Rect& rect, double scale, i64 height, i64 width) {
    const double across = rect.length / (scale * width), down = rect.height / (scale * height);
    const double xu = across * rect.cos, yu = across * rect.sin;
    const double xv = -down * rect.sin, yv = down * rect.cos;
    const double u = (width - 1) / 2.0, v = (height - 1) / 2.0;
    const double x0 = rect.x / scale - 0.5 - u * xu - v * xv;
    const double y0 = rect.y / scale - 0.5 - u * yu - v * yv;
    const auto fixed = [](double pixels) { return i64(rint(pixels * (1 << FIXED_BITS))); };
    return {fixed(x0), fixed(xu), fixed(xv), fixed(y0), fixed(yu), fixed(yv)};
}

KERNEL plane_at(Levels levels, View planes, View scales, i64 rows, i64* out) {
    const i64 row = thread_index();
    if (row >= rows) return;
    out[row] = level_for(levels, read_as<i64>(planes, row), read_as<double>(scales, row));
}

KERNEL sampling_grid(View rects, View scales, i64 height, i64 width, i64 rows, Affine* out) {
    const i64 row = thread_index();
    if (row >= rows) return;
    out[row] = grid_over(rect_at(rects, row), read_as<double>(scales, row), height, width);
}

KERNEL place_patches(Levels levels, View planes, View rects, i64 height, i64 width, i64* chosen,
                     i64 rows, Affine* out) {
    const i64 row = thread_index();
    if (row >= rows) return;
    const Rect rect = rect_at(rects, row);
    const float spacing = rect.height / float(0.8 * height);
    const i64 plane = level_for(levels, read_as<i64>(planes, row), spacing);
    chosen[row] = plane;
    out[row] = grid_over(rect, read_as<double>(levels.scale, plane), height, width);
}
