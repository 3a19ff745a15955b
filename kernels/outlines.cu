// Outer contours by Moore's tracing, resampled at equal distances.
#include "regions.cuh"

constexpr int STRAIGHT_STEP = 70;
constexpr int DIAGONAL_STEP = 99;

// Direction 0 is east, and the rest follow clockwise on the screen.
DEVICE int step_x(int direction) { return (0x83 >> direction & 1) - (0x38 >> direction & 1); }
DEVICE int step_y(int direction) { return step_x((direction + 6) & 7); }
DEVICE int step_length(int direction) { return direction & 1 ? DIAGONAL_STEP : STRAIGHT_STEP; }

// Calls visit(x, y, direction) for each step round the region whose first pixel is given.
template <class Visit>
DEVICE void trace(const Labels& labels, int region, int first_x, int first_y, Visit visit) {
    int x = first_x, y = first_y, direction = 0, first_direction = -1;
    for (;;) {
        // All eight neighbours are asked for together, so that their loads can overlap.
        u32 around = 0;
#pragma unroll
        for (int way = 0; way < 8; ++way) {
            around |= u32(labels.region_at(x + step_x(way), y + step_y(way)) == region) << way;
        }
        if (!around) return;
        direction = (direction + __ffs((around | around << 8) >> direction) - 1) & 7;
        if (x == first_x && y == first_y && direction == first_direction) return;
        if (first_direction < 0) first_direction = direction;
        visit(x, y, direction);
        x += step_x(direction);
        y += step_y(direction);
        direction = (direction + 6) & 7;
    }
}

// One thread a region, which it walks twice: for the length, then for the points. The outputs are
// zero at first.
KERNEL trace_outlines(const Plane* __restrict__ planes, const Masks* __restrict__ masks,
                      const int* __restrict__ first_run, i64 run_capacity,
                      const int* __restrict__ owner, const i64* __restrict__ regions, i64 capacity,
                      const i64* __restrict__ chosen, const int* __restrict__ count, i64 rows,
                      i64 points, float2* __restrict__ outlines, i64* __restrict__ lengths) {
    const i64 row = thread_index();
    if (row >= live_rows(count, rows)) return;
    const i64 region = chosen[row];
    if (region < 0 || region >= capacity) return;
    const RegionRow<const i64> measured = {regions + region, capacity};
    const Labels labels = {masks, first_run, owner, run_capacity, planes[measured[Column::plane]]};
    const int first_x = int(measured[Column::first_x]);
    const int x0 = int(measured[Column::x0]), y0 = int(measured[Column::y0]);

    i64 length = 0;
    trace(labels, int(region), first_x, y0, [&](int, int, int way) { length += step_length(way); });
    lengths[row] = length;

    i64 walked = 0, point = 0;
    trace(labels, int(region), first_x, y0, [&](int x, int y, int way) {
        const int step = step_length(way);
        for (; point < points && point * length < (walked + step) * points; ++point) {
            const double share = double(point * length / points - walked) / step;
            outlines[row * points + point] = make_float2(float(x - x0 + share * step_x(way)),
                                                         float(y - y0 + share * step_y(way)));
        }
        walked += step;
    });
}
