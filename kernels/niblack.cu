// Three-class Niblack thresholding. Window sums slide, down the columns and then along the rows,
// so a pixel costs the same whatever the window.
#include "tiles.cuh"

// The index that `at` reflects to, about the first and last of `size` items.
DEVICE int mirrored(int at, int size) {
    if (at >= 0 && at < size) return at;
    const int period = max(2 * size - 2, 1), phase = (at < 0 ? -at : at) % period;
    return phase < size ? phase : period - phase;
}

// The top tiles do the work, a thread a column of the whole plane, so that accesses coalesce.
// `sums` gets each pixel's column of the window: the sum of its values, and of their squares.
KERNEL niblack_columns(const Plane* __restrict__ planes, i64 plane_count, i64 window,
                       const u8* __restrict__ pixels, int2* __restrict__ sums) {
    const Tile tile = block_tile(planes, plane_count);
    const int x = tile.x + int(threadIdx.x), radius = int(window) / 2;
    if (tile.y > 0 || threadIdx.x >= TILE_WIDTH || x >= tile.width) return;
    int sum = 0, squares = 0;
    for (int y = -2 * radius; y < tile.height; ++y) {
        const int entering = pixels[tile.at(x, mirrored(y + radius, tile.height))];
        const int leaving = y > 0 ? pixels[tile.at(x, mirrored(y - radius - 1, tile.height))] : 0;
        sum += entering - leaving;
        squares += entering * entering - leaving * leaving;
        if (y >= 0) sums[tile.at(x, y)] = make_int2(sum, squares);
    }
}

// Each lane's running total, after adding its own and the lower lanes' changes to `carry`.
DEVICE i64 slide(i64 change, i64& carry) {
    for (int distance = 1; distance < WARP; distance *= 2) {
        const i64 lower = __shfl_up_sync(ALL_LANES, change, distance);
        if (int(threadIdx.x) % WARP >= distance) change += lower;
    }
    const i64 total = carry + change;
    carry = __shfl_sync(ALL_LANES, total, WARP - 1);
    return total;
}

// The leftmost tiles do the work, a warp a row of the whole plane, 32 pixels at a time.
KERNEL niblack_rows(const Plane* __restrict__ planes, i64 plane_count, i64 window,
                    const u8* __restrict__ pixels, const int2* __restrict__ sums, i64 numerator,
                    i64 denominator, i64 strong, u8* __restrict__ classes) {
    const Tile tile = block_tile(planes, plane_count);
    if (tile.x > 0) return;
    const int radius = int(window) / 2, bottom = min(tile.y + TILE_HEIGHT, tile.height);
    const i64 area = window * window;
    const double per_pixel = 1.0 / double(area);
    for (int y = tile.y + int(threadIdx.x) / WARP; y < bottom; y += BLOCK / WARP) {
        const int2* row = sums + tile.at(0, y);
        i64 sum_so_far = 0, squares_so_far = 0;
        for (int start = -2 * radius; start < tile.width; start += WARP) {
            const int x = start + int(threadIdx.x) % WARP;
            const int2 entering = row[mirrored(x + radius, tile.width)];
            int2 leaving = make_int2(0, 0);
            if (x > 0) leaving = row[mirrored(x - radius - 1, tile.width)];
            const i64 sum = slide(entering.x - leaving.x, sum_so_far);
            const i64 squares = slide(entering.y - leaving.y, squares_so_far);
            if (x < 0 || x >= tile.width) continue;
            const i64 excess = area * pixels[tile.at(x, y)] - sum;
            const double size = double(excess < 0 ? -excess : excess);
            const double scaled = size * double(denominator);
            const double limit = double(area * squares - sum * sum) * double(numerator * numerator);
            const int contrast = int(size * per_pixel);
            const int kind = scaled * scaled > limit ? (excess < 0 ? DARK : BRIGHT) : FLAT;
            const int bits = contrast >> CONTRAST_SHIFT << CONTRAST_SHIFT;
            classes[tile.at(x, y)] = u8(kind | (contrast >= strong ? STRONG : 0) | bits);
        }
    }
}
