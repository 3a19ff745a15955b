// Gathers arrays into one buffer, so that a batch's results come down in one transfer.
#include "common.cuh"

// `offset`, in the packed buffer, is a multiple of 16.
struct Parcel {
    i64 address, bytes, offset;
};

// The same number of blocks for each parcel, which they stride over: 16 bytes a thread where the
// source is aligned, and a byte a thread for the rest.
KERNEL pack(const Parcel* __restrict__ parcels, i64 blocks_each, u8* __restrict__ packed) {
    const Parcel parcel = parcels[blockIdx.x / blocks_each];
    const u8* from = reinterpret_cast<const u8*>(parcel.address);
    u8* to = packed + parcel.offset;
    const i64 first = blockIdx.x % blocks_each * BLOCK + threadIdx.x, stride = blocks_each * BLOCK;
    const i64 wide = parcel.address % 16 ? 0 : parcel.bytes / 16;
    for (i64 i = first; i < wide; i += stride) {
        reinterpret_cast<uint4*>(to)[i] = reinterpret_cast<const uint4*>(from)[i];
    }
    for (i64 i = 16 * wide + first; i < parcel.bytes; i += stride) to[i] = from[i];
}
