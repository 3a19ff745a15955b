// What follows from a region's measurements: see gpudetect/describe/shape.py and regions.py.
#include "regions.cuh"
#include "views.cuh"

// Where each int64 column of a table of regions is, and its step in bytes.
struct Measurements {
    struct {
        i64 address, step;
    } columns[int(Column::contrast) + 1];
};

struct Moments {
    double x, y;
    float xx, xy, yy;
};

// As a double, so that arithmetic on padding cannot overflow.
DEVICE double measured(const Measurements& table, Column column, i64 row) {
    const auto place = table.columns[int(column)];
    return double(*reinterpret_cast<const i64*>(place.address + row * place.step));
}

DEVICE Moments moments_of(const Measurements& table, i64 row) {
    const double area = fmax(measured(table, Column::area, row), 1.0);
    const auto mean = [&](Column sum) { return measured(table, sum, row) / area; };
    const double x = mean(Column::sum_x), y = mean(Column::sum_y);
    return {x, y, float(mean(Column::sum_xx) - x * x + 1.0 / 12),
            float(mean(Column::sum_xy) - x * y), float(mean(Column::sum_yy) - y * y + 1.0 / 12)};
}

// One thread a region.
KERNEL describe_shape(Measurements table, View scales, View channels, i64 plane_count, i64 rows,
                      float* out) {
    const i64 row = thread_index();
    if (row >= rows) return;
    const auto own = [&](Column column) { return measured(table, column, row); };
    const auto log_of = [](double count) { return logf(fmaxf(float(count), 1.0f)); };
    const double left = own(Column::x0), top = own(Column::y0), pixels = own(Column::area);
    const double width = fmax(own(Column::x1) - left, 1.0);
    const double height = fmax(own(Column::y1) - top, 1.0);
    const double runs = own(Column::runs), columns = pixels - own(Column::joins);
    const float log_width = log_of(width), log_height = log_of(height), log_area = log_of(pixels);
    const Moments moments = moments_of(table, row);

    float* shape = out + 16 * row;
    shape[0] = log_width;
    shape[1] = log_height;
    shape[2] = log_area - log_width - log_height;
    shape[3] = log_area - log_of(2 * (runs + columns));
    shape[4] = log_of(runs) - log_height;
    shape[5] = log_of(columns) - log_width;
    shape[6] = log_of(own(Column::contrast)) - log_area;
    shape[7] = float(own(Column::strong) / fmax(pixels, 1.0));
    shape[8] = float(moments.xx / (width * width));
    shape[9] = float(moments.yy / (height * height));
    shape[10] = float(fabsf(moments.xy) / (width * height));
    shape[11] = float(fabs((moments.x + 0.5 - left) / width - 0.5));
    shape[12] = float(fabs((moments.y + 0.5 - top) / height - 0.5));
    shape[13] = read_as<i64>(scales, row) > 1;
    shape[14] = read_as<i64>(channels, wrapped(i64(own(Column::plane)), plane_count)) > 0;
    shape[15] = own(Column::polarity) == DARK;
}

// One thread a region: see `looks_of` in gpudetect/group/traits.py.
KERNEL region_looks(Measurements table, View scales, View poses, i64 rows, float* out) {
    const i64 row = thread_index();
    if (row >= rows) return;
    const auto own = [&](Column column) { return measured(table, column, row); };
    const double area = fmax(own(Column::area), 1.0);
    const double perimeter = 2 * (own(Column::runs) + own(Column::area) - own(Column::joins));
    const double stroke = area * read_as<double>(scales, row) / fmax(perimeter, 1.0);
    out[3 * row] = logf(read_as(poses, row, 3) + 0.01f);
    out[3 * row + 1] = logf(float(stroke) + 0.01f);
    out[3 * row + 2] = logf(float(own(Column::contrast) / area) + 0.01f);
}

// One thread a region.
KERNEL region_reach(Measurements table, View scales, View cosines, View sines, i64 rows,
                    double* out) {
    const i64 row = thread_index();
    if (row >= rows) return;
    const Moments m = moments_of(table, row);
    const float cos = read_as(cosines, row), sin = read_as(sines, row);
    const float variance = m.xx * cos * cos + 2 * m.xy * cos * sin + m.yy * sin * sin;
    out[row] = sqrtf(3 * fmaxf(variance, 0.0f)) * read_as<double>(scales, row);
}
