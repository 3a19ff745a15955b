// Grey patches by bilinear sampling, in integers.
#include "patches.cuh"

// One block a patch, one thread a pixel at a time, so that a warp reads one neighbourhood.
KERNEL sample_patches(const Plane* __restrict__ planes, const u8* __restrict__ pixels,
                      const Patch* __restrict__ patches, i64 height, i64 width,
                      u8* __restrict__ out) {
    const Patch patch = block_patch(patches);
    const Plane plane = planes[patch.source];
    const int size = int(height * width), flip = patch.invert ? 255 : 0;
    for (int i = threadIdx.x; i < size; i += BLOCK) {
        const int u = i % int(width), v = i / int(width);
        const i64 x = patch.x0 + patch.xu * u + patch.xv * v;
        const i64 y = patch.y0 + patch.yu * u + patch.yv * v;
        out[i64(blockIdx.x) * size + i] = u8(bilinear(pixels, plane, x, y) ^ flip);
    }
}
