// The columns of straightened lines, and the windows that slide over them.
// gpudetect/backend/hog.py says what a column holds.
#include "patches.cuh"

constexpr int COLUMNS_A_HEIGHT = 4;
constexpr int STRIP_ROWS = 7;
constexpr int TILE_COLUMNS = 4;
constexpr int COLUMN_ROOTS = STRIP_ROWS * BINS;
constexpr int COLUMN_SHADES = 2 * CELL;
constexpr int COLUMN_PROFILE = STRIP_ROWS * CELL;
constexpr int FIRST_SHADE = COLUMN_ROOTS + 1;
constexpr int FIRST_PROFILE = FIRST_SHADE + COLUMN_SHADES;
constexpr int COLUMN_FEATURES = FIRST_PROFILE + COLUMN_PROFILE;

// Feature `index` of the column at `place` in a tile.
DEVICE float column_feature(const Histograms& space, const Grid& grid, int place, int index) {
    const auto votes = [&](int bin) {
        return space.votes[(bin / BINS * TILE_COLUMNS + place) * BINS + bin % BINS];
    };
    if (index < COLUMN_ROOTS) return sqrtf(float(votes(index)) * grid.unit());
    int sum = 0, darkest = 255;
    if (index == COLUMN_ROOTS) {
        for (int bin = 0; bin < COLUMN_ROOTS; ++bin) sum += votes(bin);
        return float(sum) * grid.unit();
    }
    const u8* corner = space.grey + grid.width() + 1 + place * CELL;
    if (index >= FIRST_PROFILE) {
        const u8* row = corner + (index - FIRST_PROFILE) * grid.width();
        for (int x = 0; x < CELL; ++x) darkest = min(darkest, int(row[x]));
        return float(darkest);
    }
    constexpr int TEXT_ROWS = COLUMNS_A_HEIGHT * CELL, TEXT_TOP = (COLUMN_PROFILE - TEXT_ROWS) / 2;
    for (int y = TEXT_TOP; y < TEXT_TOP + TEXT_ROWS; ++y) {
        const int level = corner[y * grid.width() + (index - FIRST_SHADE) % CELL];
        darkest = min(darkest, level);
        sum += level;
    }
    return index < FIRST_SHADE + CELL ? float(darkest) : float(sum) / TEXT_ROWS;
}

// One block a tile of TILE_COLUMNS columns, and then one thread a feature at a time.
KERNEL strip_columns(const Plane* __restrict__ planes, const u8* __restrict__ pixels,
                     const Patch* __restrict__ tiles, const u32* __restrict__ table,
                     float* __restrict__ out) {
    __shared__ Histograms space;
    const Grid grid = {STRIP_ROWS, TILE_COLUMNS, CELL, BINS};
    vote_on_plane(space, planes, pixels, tiles, grid, table);
    constexpr int SIZE = TILE_COLUMNS * COLUMN_FEATURES;
    for (int item = threadIdx.x; item < SIZE; item += BLOCK) {
        const float value = column_feature(space, grid, item / COLUMN_FEATURES, item % COLUMN_FEATURES);
        out[i64(blockIdx.x) * SIZE + item] = value;
    }
}

// One warp a window, which it writes contiguously. Each lane finds the window's energy and range
// for itself, from loads that the whole warp shares, so nothing has to be exchanged.
KERNEL strip_windows(const float* __restrict__ columns, const i64* __restrict__ centres, i64 count,
                     i64 half, float* __restrict__ out, float* __restrict__ darkest) {
    const i64 window = thread_index() / WARP;
    if (window >= count) return;
    const int lane = threadIdx.x % WARP, width = 2 * int(half) + 1;
    const int roots = width * COLUMN_ROOTS, shades = width * COLUMN_SHADES;
    columns += (centres[window] - half) * COLUMN_FEATURES;
    const auto value = [=](int place, int index) { return columns[place * COLUMN_FEATURES + index]; };
    float total = 0, low = 255, high = 0;
    for (int place = 0; place < width; ++place) {
        total += value(place, COLUMN_ROOTS);
#pragma unroll
        for (int x = 0; x < CELL; ++x) {
            low = fminf(low, value(place, FIRST_SHADE + x));
            high = fmaxf(high, value(place, FIRST_SHADE + CELL + x));
        }
    }
    const float energy = energy_of(total, roots), gain = 1.0f / sqrtf(energy);
    const auto shade = [=](float level) { return clamp((level - low) / (high - low + 8), -0.3f, 1.3f); };

    out += window * (roots + 1 + shades + 2 * COLUMN_PROFILE);
    for (int item = lane; item < roots; item += WARP) {
        out[item] = value(item / COLUMN_ROOTS, item % COLUMN_ROOTS) * gain;
    }
    if (lane == 0) out[roots] = exact_log(energy);
    out += roots + 1;
    for (int item = lane; item < shades; item += WARP) {
        const int place = item / COLUMN_SHADES, index = item % COLUMN_SHADES;
        const float own = out[item] = shade(value(place, FIRST_SHADE + index));
        if (index < CELL) darkest[(window * width + place) * CELL + index] = own;
    }
    static_assert(COLUMN_PROFILE <= WARP, "a lane takes one row of the profile");
    if (lane >= COLUMN_PROFILE) return;
    float least = 255, sum = 0;
    for (int place = 1; place < width - 1; ++place) {
        least = fminf(least, value(place, FIRST_PROFILE + lane));
        sum += value(place, FIRST_PROFILE + lane);
    }
    out[shades + lane] = shade(least);
    out[shades + COLUMN_PROFILE + lane] = shade(sum / float(width - 2));
}
