// The line through each chain of poses: see `_axes` and `_stretched` in gpudetect/group/links.py.
// Each step gathers fixed-point totals, which start at zero, and then finishes them.
#include "aggregate.cuh"
#include "geometry.cuh"

constexpr float TRUST_IN_POSES = 1.0f;

struct ChainSums {
    i64 weight, x, y, size, stretch, shear, sureness, scatter;
};

// The chain of this thread's pose, or -1 if the pose is padding or in none.
DEVICE i64 own_chain(const View& chains, const int* count, i64 rows, i64 size) {
    if (thread_index() >= live_rows(count, rows)) return -1;
    const i64 chain = read_as<i64>(chains, thread_index());
    return chain < size ? chain : -1;
}

// One thread a pose. Moments are about the chain's first pose, and in that one's heights.
KERNEL gather_moments(View poses, View chains, const int* count, i64 rows, i64 size, View weights,
                      View firsts, ChainSums* sums) {
    const i64 chain = own_chain(chains, count, rows, size);
    if (chain < 0) return;
    const Rect pose = rect_at(poses, thread_index());
    const Rect origin = rect_at(poses, wrapped(read_as<i64>(firsts, chain), rows));
    const float unit = fmaxf(origin.height, 1.0f), weight = read_as(weights, thread_index());
    const float x = (pose.x - origin.x) / unit, y = (pose.y - origin.y) / unit;
    const float height = pose.height / unit, trust = TRUST_IN_POSES * height * height;
    const auto add = [=](i64& total, float moment) { add_to(&total, to_fixed(moment * weight)); };
    ChainSums& own = sums[chain];
    add(own.weight, 1);
    add(own.x, x);
    add(own.y, y);
    add(own.size, height);
    add(own.stretch, x * x - y * y + trust * (pose.cos * pose.cos - pose.sin * pose.sin));
    add(own.shear, x * y + trust * pose.cos * pose.sin);
    add(own.sureness, weight);
}

DEVICE float evidence_of(const ChainSums& sums) { return fmaxf(from_fixed(sums.weight), 1e-3f); }

// One thread a chain.
KERNEL finish_moments(View poses, i64 rows, View firsts, const ChainSums* sums, i64 size,
                      Rect* axes) {
    const i64 chain = thread_index();
    if (chain >= size) return;
    const ChainSums own = sums[chain];
    const auto mean = [&](i64 total) { return from_fixed(total) / evidence_of(own); };
    const Rect origin = rect_at(poses, wrapped(read_as<i64>(firsts, chain), rows));
    const float unit = fmaxf(origin.height, 1.0f), x = mean(own.x), y = mean(own.y);
    const float turn = atan2f(2 * (mean(own.shear) - x * y), mean(own.stretch) - x * x + y * y);
    const float height = fmaxf(mean(own.size) * unit, 1.0f);
    const float2 way = rightward(turn / 2);
    axes[chain] = {origin.x + x * unit, origin.y + y * unit, height, height, way.x, way.y};
}

// One thread a pose.
KERNEL gather_scatter(View poses, View chains, const int* count, i64 rows, i64 size, View weights,
                      const Rect* axes, ChainSums* sums) {
    const i64 chain = own_chain(chains, count, rows, size);
    if (chain < 0) return;
    const Rect pose = rect_at(poses, thread_index()), axis = axes[chain];
    const float down = offsets_in(pose, axis).y, taller = (pose.height - axis.height) / 2;
    const float off = read_as(weights, thread_index()) * (down * down + taller * taller);
    add_to(&sums[chain].scatter, to_fixed(off / (axis.height * axis.height)));
}

// One thread a chain, which writes its evidence, sureness and scatter.
KERNEL finish_scatter(const ChainSums* sums, i64 size, float* out) {
    const i64 chain = thread_index();
    if (chain >= size) return;
    const float evidence = evidence_of(sums[chain]);
    out[3 * chain] = evidence;
    out[3 * chain + 1] = from_fixed(sums[chain].sureness) / evidence;
    out[3 * chain + 2] = sqrtf(from_fixed(sums[chain].scatter) / evidence);
}

// One thread a pose. `ends` is how far each chain reaches backward and forward.
KERNEL gather_ends(View poses, View chains, const int* count, i64 rows, i64 size, View axes,
                   i64* ends) {
    const i64 chain = own_chain(chains, count, rows, size);
    if (chain < 0) return;
    const Rect pose = rect_at(poses, thread_index());
    const float along = offsets_in(pose, rect_at(axes, chain)).x;
    raise_to(ends + 2 * chain, to_fixed(pose.length / 2 - along));
    raise_to(ends + 2 * chain + 1, to_fixed(pose.length / 2 + along));
}

// One thread a chain.
KERNEL finish_ends(View axes, const i64* ends, i64 size, Rect* out) {
    const i64 chain = thread_index();
    if (chain >= size) return;
    const Rect axis = rect_at(axes, chain);
    const float back = from_fixed(ends[2 * chain]), forth = from_fixed(ends[2 * chain + 1]);
    const float2 centre = point_in(axis, (forth - back) / 2, 0);
    out[chain] = {centre.x, centre.y, forth + back, axis.height, axis.cos, axis.sin};
}
