// Three-class Niblack thresholding. Window sums slide, down the columns and then along the rows,
// so a pixel costs about the same whatever the window.
#include "tiles.cuh"

// The index that `at` reflects to, about the first and last of `size` items.
DEVICE int mirrored(int at, int size) {
    if (at >= 0 && at < size) return at;
    const int period = max(2 * size - 2, 1), phase = (at < 0 ? -at : at) % period;
    return phase < size ? phase : period - phase;
}

// A sum slides over a stretch of whole tiles, after filling its first window. A stretch is no
// shorter than a window, so filling at most doubles the work, and no longer than it need be, so
// that many blocks share the work. The first tile of a stretch does all of it.
DEVICE int stretch_for(i64 window, int tile_side) {
    return (int(window) + tile_side - 1) / tile_side * tile_side;
}

// One block a stretch of rows, one thread a column, so that accesses coalesce.
// `sums` gets each pixel's column of the window: the sum of its values, and of their squares.
KERNEL niblack_columns(const Plane* __restrict__ planes, i64 plane_count, i64 window,
                       const u8* __restrict__ pixels, int2* __restrict__ sums) {
    const Tile tile = block_tile(planes, plane_count);
    const int x = tile.x + int(threadIdx.x), radius = int(window) / 2;
    const int stretch = stretch_for(window, TILE_HEIGHT);
    if (tile.y % stretch || threadIdx.x >= TILE_WIDTH || x >= tile.width) return;
    const int bottom = min(tile.y + stretch, tile.height);
    int sum = 0, squares = 0;
    for (int y = tile.y - 2 * radius; y < bottom; ++y) {
        const int entering = pixels[tile.at(x, mirrored(y + radius, tile.height))];
        int leaving = 0;
        if (y > tile.y) leaving = pixels[tile.at(x, mirrored(y - radius - 1, tile.height))];
        sum += entering - leaving;
        squares += entering * entering - leaving * leaving;
        if (y >= tile.y) sums[tile.at(x, y)] = make_int2(sum, squares);
    }
}

// Each lane's running total, after adding its own and the lower lanes' changes to `carry`.
template <class T>
DEVICE T slide(T change, T& carry) {
    for (int distance = 1; distance < WARP; distance *= 2) {
        const T lower = __shfl_up_sync(ALL_LANES, change, distance);
        if (int(threadIdx.x) % WARP >= distance) change += lower;
    }
    const T total = carry + change;
    carry = __shfl_sync(ALL_LANES, total, WARP - 1);
    return total;
}

// One block a stretch of columns, one warp a row, 32 pixels at a time.
KERNEL niblack_rows(const Plane* __restrict__ planes, i64 plane_count, i64 window,
                    const u8* __restrict__ pixels, const int2* __restrict__ sums, i64 numerator,
                    i64 denominator, i64 strong, u8* __restrict__ classes) {
    const Tile tile = block_tile(planes, plane_count);
    const int stretch = stretch_for(window, TILE_WIDTH), right = min(tile.x + stretch, tile.width);
    if (tile.x % stretch) return;
    const int radius = int(window) / 2, bottom = min(tile.y + TILE_HEIGHT, tile.height);
    const i64 area = window * window;
    const double per_pixel = 1.0 / double(area);
    for (int y = tile.y + int(threadIdx.x) / WARP; y < bottom; y += BLOCK / WARP) {
        const int2* row = sums + tile.at(0, y);
        int sum_so_far = 0;  // The widest window's sum fits in 31 bits.
        i64 squares_so_far = 0;
        for (int start = tile.x - 2 * radius; start < right; start += WARP) {
            const int x = start + int(threadIdx.x) % WARP;
            const int2 entering = row[mirrored(x + radius, tile.width)];
            int2 leaving = make_int2(0, 0);
            if (x > tile.x) leaving = row[mirrored(x - radius - 1, tile.width)];
            const i64 sum = slide(entering.x - leaving.x, sum_so_far);
            const i64 squares = slide(i64(entering.y - leaving.y), squares_so_far);
            if (x < tile.x || x >= right) continue;
            const i64 excess = area * pixels[tile.at(x, y)] - sum;
            const double size = double(excess < 0 ? -excess : excess);
            const double scaled = size * double(denominator);
            const double limit = double(area * squares - sum * sum) * double(numerator * numerator);
            // The half keeps a whole quotient from falling just short, as 49 * (1.0 / 49) does.
            const int contrast = int((size + 0.5) * per_pixel);
            const int kind = scaled * scaled > limit ? (excess < 0 ? DARK : BRIGHT) : FLAT;
            const int bits = contrast >> CONTRAST_SHIFT << CONTRAST_SHIFT;
            classes[tile.at(x, y)] = u8(kind | (contrast >= strong ? STRONG : 0) | bits);
        }
    }
}
