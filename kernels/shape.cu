// The scalars of each region's shape: see `Segmentation.shapes` in gpudetect/backend/protocol.py.
#include "regions.cuh"

// One thread a region, which writes its sixteen floats as four vectors.
KERNEL describe_shapes(const Plane* __restrict__ planes, const Region* __restrict__ regions,
                       i64 count, float* __restrict__ shapes) {
    if (thread_index() >= count) return;
    const Region region = regions[thread_index()];
    const double width = region.x1 - region.x0, height = region.y1 - region.y0, area = region.area;
    const double across = region.runs, down = area - region.joins;
    const float log_width = exact_log(width), log_height = exact_log(height);
    const float log_area = exact_log(area);
    const double x = region.sum_x / area, y = region.sum_y / area;

    float4* out = reinterpret_cast<float4*>(shapes) + 4 * thread_index();
    out[0] = make_float4(log_width, log_height, log_area - log_width - log_height,
                         log_area - exact_log(2 * (across + down)));
    out[1] = make_float4(exact_log(across) - log_height, exact_log(down) - log_width,
                         exact_log(double(max(region.contrast, i64(1)))) - log_area,
                         float(region.strong / area));
    out[2] = make_float4(float((region.sum_xx / area - x * x + 1.0 / 12) / (width * width)),
                         float((region.sum_yy / area - y * y + 1.0 / 12) / (height * height)),
                         float(fabs(region.sum_xy / area - x * y) / (width * height)),
                         float(fabs((x + 0.5 - region.x0) / width - 0.5)));
    out[3] = make_float4(float(fabs((y + 0.5 - region.y0) / height - 0.5)),
                         planes[region.plane].scale > 1, planes[region.plane].channel > 0,
                         region.polarity == DARK);
}
