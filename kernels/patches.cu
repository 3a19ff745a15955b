// Grey patches by bilinear sampling, in integers.
#include "tiles.cuh"

DEVICE int bilinear(const u8* pixels, const Plane& plane, i64 x, i64 y) {
    const i64 right = (plane.width - 1) << FIXED_BITS, bottom = (plane.height - 1) << FIXED_BITS;
    x = clamp<i64>(x, 0, right);
    y = clamp<i64>(y, 0, bottom);
    const int fx = int(x >> (FIXED_BITS - 8)) & 255, fy = int(y >> (FIXED_BITS - 8)) & 255;
    const u8* over = pixels + plane.offset + (y >> FIXED_BITS) * plane.pitch + (x >> FIXED_BITS);
    const u8* under = y < bottom ? over + plane.pitch : over;
    const int next = x < right;
    const int upper = over[0] * (256 - fx) + over[next] * fx;
    const int lower = under[0] * (256 - fx) + under[next] * fx;
    return (upper * (256 - fy) + lower * fy + 32768) >> 16;
}

// One block a patch, one thread a pixel at a time, so that a warp reads one neighbourhood.
KERNEL sample_patches(const Plane* __restrict__ planes, i64 plane_count,
                      const u8* __restrict__ pixels, const i64* __restrict__ chosen,
                      const Affine* __restrict__ affines, const u8* __restrict__ invert,
                      const int* __restrict__ count, i64 height, i64 width,
                      u8* __restrict__ patches) {
    const i64 row = blockIdx.x, index = row < *count ? chosen[row] : -1;
    const int size = int(height * width);
    u8* out = patches + row * size;
    if (index < 0 || index >= plane_count) {
        for (int i = threadIdx.x; i < size; i += BLOCK) out[i] = 0;
        return;
    }
    const Plane plane = planes[index];
    const Affine map = affines[row];
    const int flip = invert[row] ? 255 : 0;
    for (int i = threadIdx.x; i < size; i += BLOCK) {
        const int u = i % int(width), v = i / int(width);
        const i64 x = map.x0 + map.xu * u + map.xv * v, y = map.y0 + map.yu * u + map.yv * v;
        out[i] = u8(bilinear(pixels, plane, x, y) ^ flip);
    }
}
