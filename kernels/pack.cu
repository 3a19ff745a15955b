// Gathers arrays into one buffer: a batch's results into pinned host memory, or its frames into the
// input of a graph.
#include "common.cuh"

// An array of `rows` rows. `count` is 0, or the address of the number of them to copy. `offset`, in
// the packed buffer, is a multiple of 16.
struct Parcel {
    i64 first_block, blocks, address, count, rows, row_bytes, offset;
};

// Each parcel has its own blocks, which stride over it: 16 bytes a thread where the source is
// aligned, and a byte a thread for the rest.
KERNEL pack(const Parcel* __restrict__ parcels, i64 parcel_count, i64 destination) {
    const auto first_block = [=](int index) { return parcels[index].first_block; };
    const Parcel parcel = parcels[last_at_most(int(parcel_count), blockIdx.x, first_block)];
    const int* count = reinterpret_cast<const int*>(parcel.count);
    const i64 bytes = (count ? live_rows(count, parcel.rows) : parcel.rows) * parcel.row_bytes;
    const u8* from = reinterpret_cast<const u8*>(parcel.address);
    u8* to = reinterpret_cast<u8*>(destination + parcel.offset);
    const i64 first = thread_index() - parcel.first_block * BLOCK, stride = parcel.blocks * BLOCK;
    const i64 wide = parcel.address % 16 ? 0 : bytes / 16;
    for (i64 i = first; i < wide; i += stride) {
        reinterpret_cast<uint4*>(to)[i] = reinterpret_cast<const uint4*>(from)[i];
    }
    for (i64 i = 16 * wide + first; i < bytes; i += stride) to[i] = from[i];
}
