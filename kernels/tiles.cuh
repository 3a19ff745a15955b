// How a batch is divided among blocks. The tiles of all planes are numbered in one sequence, and a
// block finds its own by binary search, so one launch covers planes of any sizes.
#pragma once
#include "common.cuh"

constexpr int TILE_WIDTH = 128;
constexpr int TILE_HEIGHT = 32;
constexpr int TILE_WORDS = TILE_WIDTH / 4;

// A chunk is the aligned stretch of a row that one 16-byte access moves.
constexpr int CHUNK = 16;
constexpr int TILE_CHUNKS = TILE_WIDTH / CHUNK;
static_assert(TILE_CHUNKS * TILE_HEIGHT == BLOCK, "a tile has a chunk for each thread");

// PLANE of gpudetect/backend/planes.py, followed by the number of the plane's first tile.
struct Plane {
    i64 offset, pitch, width, height, frame, channel, scale, first, last, first_tile;
};

struct Tile {
    i64 offset;
    int plane, pitch, width, height;
    int x, y;  // The tile's corner in its plane.

    __device__ i64 at(int column, int row) const { return offset + i64(row) * pitch + column; }
};

DEVICE Tile tile_of_plane(const Plane* planes, int index, int number) {
    const Plane& plane = planes[index];
    const int across = (int(plane.width) + TILE_WIDTH - 1) / TILE_WIDTH;
    return {plane.offset, index, int(plane.pitch), int(plane.width), int(plane.height),
            number % across * TILE_WIDTH, number / across * TILE_HEIGHT};
}

DEVICE Tile block_tile(const Plane* planes, i64 plane_count) {
    const auto first_tile = [=](int index) { return planes[index].first_tile; };
    const int index = last_at_most(int(plane_count), blockIdx.x, first_tile);
    return tile_of_plane(planes, index, int(blockIdx.x - first_tile(index)));
}

// A thread's chunk, in the kernels that give each thread one.
struct Site {
    i64 chunk;   // The chunk's index in the batch: its first pixel's offset over CHUNK.
    int stride;  // Chunks in a row.
    int x, y;
    bool inside;
};

DEVICE Site thread_site(const Tile& tile) {
    const int x = tile.x + int(threadIdx.x) % TILE_CHUNKS * CHUNK;
    const int y = tile.y + int(threadIdx.x) / TILE_CHUNKS;
    return {tile.at(x, y) / CHUNK, tile.pitch / CHUNK, x, y, x < tile.width && y < tile.height};
}

DEVICE uint4 load_chunk(const u8* buffer, i64 chunk) {
    return reinterpret_cast<const uint4*>(buffer)[chunk];
}

// Bit i of the result says whether byte i of the chunk has `flag`, a single bit, set.
DEVICE u32 flag_bits(const uint4& bytes, u32 flag) {
    const auto nibble = [=](u32 word) { return ((word / flag) & EACH_BYTE) * 0x01020408u >> 24; };
    return nibble(bytes.x) | nibble(bytes.y) << 4 | nibble(bytes.z) << 8 | nibble(bytes.w) << 12;
}

// The other way: byte i of the result is bit i of `bits`.
DEVICE uint4 bits_as_bytes(u32 bits) {
    const auto word = [=](int shift) { return ((bits >> shift) & 15) * 0x00204081u & EACH_BYTE; };
    return make_uint4(word(0), word(4), word(8), word(12));
}
