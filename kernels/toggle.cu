// The min/max filters and the toggle argmin, fused: nothing but the class map is written.
#include "tiles.cuh"

constexpr int MAX_RADIUS = 15;
// The tile has a margin of one chunk on either side.
constexpr int MARGIN_WORDS = CHUNK / 4;
constexpr int PADDED_CHUNKS = TILE_CHUNKS + 2;
constexpr int PADDED_WORDS = TILE_WORDS + 2 * MARGIN_WORDS;

// The chunk at (x, y), with the plane's edge repeated, which changes no window's extremes.
DEVICE uint4 load_repeating(const u8* pixels, const Tile& tile, int x, int y) {
    const u8* row = pixels + tile.at(0, clamp(y, 0, tile.height - 1));
    if (x >= 0 && x + CHUNK <= tile.width) return load_chunk(row, x / CHUNK);
    const u32 edge = row[x < 0 ? 0 : tile.width - 1] * EACH_BYTE;
    if (x < 0 || x >= tile.width) return make_uint4(edge, edge, edge, edge);
    const auto patch = [&](u32 word, int start) {
        const int real = clamp(tile.width - x - start, 0, 4);
        const u32 keep = u32((1ull << (8 * real)) - 1);
        return (word & keep) | (edge & ~keep);
    };
    const uint4 bytes = load_chunk(row, x / CHUNK);
    return make_uint4(patch(bytes.x, 0), patch(bytes.y, 4), patch(bytes.z, 8), patch(bytes.w, 12));
}

// The four bytes from byte `start` of a row of words.
DEVICE u32 unaligned_word(const u32* row, int start) {
    return __funnelshift_r(row[start >> 2], row[(start >> 2) + 1], 8 * (start & 3));
}

// One block a tile. The tile and its margin come into shared memory by 16-byte loads. The filters
// are separable: columns first, then rows, four pixels to a word. A warp writes a row of the tile.
KERNEL toggle(const Plane* __restrict__ planes, i64 plane_count, const u8* __restrict__ pixels,
              const u8* __restrict__ tones, i64 window, i64 numerator, i64 denominator, i64 weak,
              i64 strong, u8* __restrict__ classes) {
    __shared__ uint4 padded[TILE_HEIGHT + 2 * MAX_RADIUS][PADDED_CHUNKS];
    __shared__ u32 column_low[TILE_HEIGHT][PADDED_WORDS], column_high[TILE_HEIGHT][PADDED_WORDS];
    __shared__ u8 curve[256];
    static_assert(BLOCK == 256, "each thread copies one tone");
    const Tile tile = block_tile(planes, plane_count);
    const int radius = int(window) / 2, rows = min(TILE_HEIGHT, tile.height - tile.y);
    const auto padded_word = [&](int row, int column) {
        return reinterpret_cast<const u32*>(padded[row])[column];
    };

    curve[threadIdx.x] = tones ? tones[threadIdx.x] : u8(threadIdx.x);
    for (int item = threadIdx.x; item < (rows + 2 * radius) * PADDED_CHUNKS; item += BLOCK) {
        const int row = item / PADDED_CHUNKS, column = item % PADDED_CHUNKS;
        const int x = tile.x + (column - 1) * CHUNK, y = tile.y + row - radius;
        padded[row][column] = load_repeating(pixels, tile, x, y);
    }
    __syncthreads();

    for (int item = threadIdx.x; item < rows * PADDED_WORDS; item += BLOCK) {
        const int row = item / PADDED_WORDS, column = item % PADDED_WORDS;
        u32 low = ~0u, high = 0;
        for (int tap = 0; tap <= 2 * radius; ++tap) {
            const u32 word = padded_word(row + tap, column);
            low = __vminu4(low, word);
            high = __vmaxu4(high, word);
        }
        column_low[row][column] = low;
        column_high[row][column] = high;
    }
    __syncthreads();

    for (int item = threadIdx.x; item < rows * TILE_WORDS; item += BLOCK) {
        const int row = item / TILE_WORDS, column = item % TILE_WORDS, x = tile.x + 4 * column;
        if (x >= tile.width) continue;
        u32 lows = ~0u, highs = 0;
        for (int tap = -radius; tap <= radius; ++tap) {
            const int start = 4 * (MARGIN_WORDS + column) + tap;
            lows = __vminu4(lows, unaligned_word(column_low[row], start));
            highs = __vmaxu4(highs, unaligned_word(column_high[row], start));
        }
        const u32 values = padded_word(row + radius, MARGIN_WORDS + column);
        u32 word = 0;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            const int low = byte_of(lows, i), high = byte_of(highs, i), value = byte_of(values, i);
            const int contrast = u8(curve[high] - curve[low]);
            const int down = value - low, up = high - value;
            int kind = MIDDLE;
            if (int(denominator) * up < int(numerator) * down) kind = BRIGHT;
            if (int(denominator) * down < int(numerator) * up) kind = DARK;
            if (contrast < int(weak)) kind = FLAT;
            if (contrast >= int(strong)) kind |= STRONG;
            word |= u32(kind | contrast >> CONTRAST_SHIFT << CONTRAST_SHIFT) << (8 * i);
        }
        *reinterpret_cast<u32*>(classes + tile.at(x, tile.y + row)) = word;
    }
}
