// Channels and their pyramids, made from the frames without reading any plane back.
#include "tiles.cuh"

// A tile halves this many times before it is one row high.
constexpr int TILE_HALVINGS = 5;
static_assert(TILE_HEIGHT == 1 << TILE_HALVINGS, "the smallest level of a tile is one row");

// A plane from which halving starts, and the frame that it is mixed from. With no `address`, the
// plane was made by an earlier launch. `weights` are in the order of the frame's bytes.
struct Source {
    i64 first_tile, plane, address, width, depth, weights[3], offset;
};

// The weighted sums of the frame's pixels x to x + 3 of row y, or 0 past the row's end.
DEVICE int4 weigh_four(const Source& source, int x, int y) {
    const int depth = int(source.depth), bytes = depth * min(4, int(source.width) - x);
    const u8* from = reinterpret_cast<const u8*>(source.address) + (y * source.width + x) * depth;
    u32 words[3] = {0, 0, 0};
    if (bytes == 4 * depth && reinterpret_cast<u64>(from) % 4 == 0) {
#pragma unroll
        for (int i = 0; i < 3; ++i) {
            if (i < depth) words[i] = reinterpret_cast<const u32*>(from)[i];
        }
    } else {
#pragma unroll
        for (int i = 0; i < 12; ++i) {
            if (i < bytes) words[i / 4] |= u32(from[i]) << (8 * (i % 4));
        }
    }
    const int a = int(source.weights[0]), b = int(source.weights[1]), c = int(source.weights[2]);
    const auto byte = [&](int i) { return byte_of(words[i / 4], i % 4); };
    const auto pixel = [&](int i) {
        if (depth == 1) return (a + b + c) * byte(i);
        return a * byte(3 * i) + b * byte(3 * i + 1) + c * byte(3 * i + 2);
    };
    return make_int4(pixel(0), pixel(1), pixel(2), pixel(3));
}

// The sums over the two 2x2 blocks whose corners are (x, y) and (x + 2, y).
DEVICE int2 weigh_blocks(const Source& source, int x, int y) {
    const int4 upper = weigh_four(source, x, y), lower = weigh_four(source, x, y + 1);
    return make_int2(upper.x + upper.y + lower.x + lower.y, upper.z + upper.w + lower.z + lower.w);
}

// Pixels x to x + 3 of row y of a channel's first plane, which is at level 0 or 1.
DEVICE u32 mix_four(const Source& source, int level, int x, int y) {
    int4 sums;
    if (level == 0) {
        sums = weigh_four(source, x, y);
    } else {
        const int2 left = weigh_blocks(source, 2 * x, 2 * y);
        const int2 right = weigh_blocks(source, 2 * x + 4, 2 * y);
        sums = make_int4(left.x, left.y, right.x, right.y);
    }
    const int shift = 8 + 2 * level, offset = int(source.offset);
    const auto tone = [=](int sum) {
        return u32(clamp(((sum + (1 << (shift - 1))) >> shift) + offset, 0, 255));
    };
    return tone(sums.x) | tone(sums.y) << 8 | tone(sums.z) << 16 | tone(sums.w) << 24;
}

// The means of two 2x2 blocks, in the low two bytes.
DEVICE u32 halve_words(u32 upper, u32 lower) {
    const u32 even = 0x00ff00ffu;
    const u32 sums = (upper & even) + (upper >> 8 & even) + (lower & even) + (lower >> 8 & even);
    const u32 means = (sums + 0x00020002u) >> 2 & even;
    return (means | means >> 8) & 0xffffu;
}

// One block a tile of a source plane, one thread four pixels at a time. The tile stays in shared
// memory, where it is halved into the next TILE_HALVINGS planes, two buffers taking turns.
KERNEL build_pyramid(const Source* __restrict__ sources, i64 source_count,
                     const Plane* __restrict__ planes, u8* pixels) {
    __shared__ u32 levels[2][TILE_HEIGHT][TILE_WORDS];
    const auto first_tile = [=](int index) { return sources[index].first_tile; };
    const Source source = sources[last_at_most(int(source_count), blockIdx.x, first_tile)];
    const Tile tile = tile_of_plane(planes, int(source.plane), int(blockIdx.x - source.first_tile));
    const int level = planes[tile.plane].scale > 1;

    for (int item = threadIdx.x; item < TILE_HEIGHT * TILE_WORDS; item += BLOCK) {
        const int row = item / TILE_WORDS, column = item % TILE_WORDS;
        const int x = tile.x + 4 * column, y = tile.y + row;
        u32 word = 0;
        if (x < tile.width && y < tile.height) {
            u32* home = reinterpret_cast<u32*>(pixels + tile.at(x, y));
            if (source.address) *home = word = mix_four(source, level, x, y);
            else word = *home;
        }
        levels[0][row][column] = word;
    }

    const int halvings = min(TILE_HALVINGS, int(planes[tile.plane].last) - tile.plane);
    for (int step = 1; step <= halvings; ++step) {
        __syncthreads();
        const int words = TILE_WORDS >> step;
        const int row = int(threadIdx.x) / words, column = int(threadIdx.x) % words;
        if (row < TILE_HEIGHT >> step) {
            const u32* upper = &levels[(step - 1) & 1][2 * row][2 * column];
            const u32* lower = &levels[(step - 1) & 1][2 * row + 1][2 * column];
            const u32 left = halve_words(upper[0], lower[0]);
            const u32 word = left | halve_words(upper[1], lower[1]) << 16;
            levels[step & 1][row][column] = word;
            const Plane& plane = planes[tile.plane + step];
            const int x = (tile.x >> step) + 4 * column, y = (tile.y >> step) + row;
            if (x < plane.width && y < plane.height) {
                *reinterpret_cast<u32*>(pixels + plane.offset + y * plane.pitch + x) = word;
            }
        }
    }
}
