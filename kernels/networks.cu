// A whole small network in one launch, and the pooling of its outputs.
//
// Only the inputs and the weights are read from global memory, and only the last layer is written
// to it. Each output is one thread's chain of fused multiply-adds, in the order of the inputs. So a
// row's result depends on that row alone, and is the CPU's bit for bit.
#include "common.cuh"

constexpr int PANEL = 32;
constexpr int MAX_PANELS = 6;
constexpr int MAX_INPUTS = 4;
constexpr int NETWORK_ROWS = 32;
// The inputs of a layer pass through shared memory this many at a time.
constexpr int DEPTH = 16;
// A feature's values for the block's rows, four to a warp. The spare one spreads the banks.
constexpr int QUADS = NETWORK_ROWS / 4 + 1;
static_assert(PANEL == WARP && NETWORK_ROWS / 4 * WARP == BLOCK, "a thread has four rows");
static_assert(DEPTH * PANEL == 2 * BLOCK && DEPTH * NETWORK_ROWS == 2 * BLOCK, "and stages two");

// A row of Network.layout in gpudetect/backend/arrays.py.
struct Layer {
    i64 offset, inputs, outputs, relu;
};

struct Workspace {
    float4 hidden[MAX_PANELS * PANEL][QUADS];
    float4 staged_inputs[DEPTH][QUADS];
    float staged_weights[MAX_PANELS][DEPTH * PANEL];
    const float* rows[MAX_INPUTS][NETWORK_ROWS];
    int first_feature[MAX_INPUTS];
};

DEVICE float input_feature(const Workspace& space, int row, int feature) {
    int matrix = 0;
#pragma unroll
    for (int next = 1; next < MAX_INPUTS; ++next) matrix += feature >= space.first_feature[next];
    return space.rows[matrix][row][feature - space.first_feature[matrix]];
}

// One layer, from the network's inputs or from `hidden`, into `hidden`. A thread sums four rows by
// one output of each panel in registers, while its loads for the next stage are in flight.
template <int PANELS>
DEVICE void dense_layer(Workspace& space, const float* __restrict__ weights, int inputs,
                        bool is_first, float floor) {
    const int thread = threadIdx.x, lane = thread % WARP, warp = thread / WARP;
    const int panel_size = (inputs + 1) * PANEL;
    float sums[PANELS][4], next_weights[PANELS][2], next_inputs[2];
#pragma unroll
    for (int panel = 0; panel < PANELS; ++panel) {
        const float bias = weights[panel * panel_size + lane];
        sums[panel][0] = sums[panel][1] = sums[panel][2] = sums[panel][3] = bias;
    }
    const auto fetch = [&](int start) {
#pragma unroll
        for (int turn = 0; turn < 2; ++turn) {
            const int item = turn * BLOCK + thread, at = (start + 1) * PANEL + item;
#pragma unroll
            for (int panel = 0; panel < PANELS; ++panel) {
                next_weights[panel][turn] = at < panel_size ? weights[panel * panel_size + at] : 0;
            }
            const int feature = start + item % DEPTH;
            const bool is_real = is_first && feature < inputs;
            next_inputs[turn] = is_real ? input_feature(space, item / DEPTH, feature) : 0;
        }
    };

    fetch(0);
    for (int start = 0; start < inputs; start += DEPTH) {
#pragma unroll
        for (int turn = 0; turn < 2; ++turn) {
            const int item = turn * BLOCK + thread;
#pragma unroll
            for (int panel = 0; panel < PANELS; ++panel) {
                space.staged_weights[panel][item] = next_weights[panel][turn];
            }
            float* values = reinterpret_cast<float*>(space.staged_inputs[item % DEPTH]);
            values[item / DEPTH] = next_inputs[turn];
        }
        __syncthreads();
        if (start + DEPTH < inputs) fetch(start + DEPTH);
        const auto features = is_first ? space.staged_inputs : space.hidden + start;
#pragma unroll
        for (int step = 0; step < DEPTH; ++step) {
            const float4 x = features[step][warp];
#pragma unroll
            for (int panel = 0; panel < PANELS; ++panel) {
                const float weight = space.staged_weights[panel][step * PANEL + lane];
                sums[panel][0] = __fmaf_rn(x.x, weight, sums[panel][0]);
                sums[panel][1] = __fmaf_rn(x.y, weight, sums[panel][1]);
                sums[panel][2] = __fmaf_rn(x.z, weight, sums[panel][2]);
                sums[panel][3] = __fmaf_rn(x.w, weight, sums[panel][3]);
            }
        }
        __syncthreads();
    }

    const auto at_least = [=](float sum) { return sum > floor ? sum : floor; };
#pragma unroll
    for (int panel = 0; panel < PANELS; ++panel) {
        const float* own = sums[panel];
        space.hidden[panel * PANEL + lane][warp] =
            make_float4(at_least(own[0]), at_least(own[1]), at_least(own[2]), at_least(own[3]));
    }
    __syncthreads();
}

// One block for every NETWORK_ROWS rows. The inputs are up to four matrices side by side, each
// with the numbers of its rows to take, or null for all. Those not in use have width 0.
KERNEL run_network(const float* a, const i64* a_rows, i64 a_width,
                   const float* b, const i64* b_rows, i64 b_width,
                   const float* c, const i64* c_rows, i64 c_width,
                   const float* d, const i64* d_rows, i64 d_width,
                   i64 rows, const float* __restrict__ weights, const Layer* __restrict__ layers,
                   i64 layer_count, float* __restrict__ out) {
    __shared__ Workspace space;
    const i64 first = i64(blockIdx.x) * NETWORK_ROWS;
    const auto locate = [&](int index, const float* matrix, const i64* chosen, i64 width, i64 before) {
        if (int(threadIdx.x) / WARP != index) return;
        // Past the last row, that row is simply computed again.
        const int lane = threadIdx.x % WARP;
        const i64 row = min(first + lane, rows - 1);
        space.rows[index][lane] = matrix + (chosen ? chosen[row] : row) * width;
        if (lane == 0) space.first_feature[index] = int(before);
    };
    locate(0, a, a_rows, a_width, 0);
    locate(1, b, b_rows, b_width, a_width);
    locate(2, c, c_rows, c_width, a_width + b_width);
    locate(3, d, d_rows, d_width, a_width + b_width + c_width);
    __syncthreads();

    for (int index = 0; index < layer_count; ++index) {
        const Layer layer = layers[index];
        const float* own = weights + layer.offset;
        const float floor = layer.relu ? 0 : -__int_as_float(0x7f800000);
        const int inputs = int(layer.inputs);
        switch ((layer.outputs + PANEL - 1) / PANEL) {
            case 1: dense_layer<1>(space, own, inputs, index == 0, floor); break;
            case 2: dense_layer<2>(space, own, inputs, index == 0, floor); break;
            case 3: dense_layer<3>(space, own, inputs, index == 0, floor); break;
            case 4: dense_layer<4>(space, own, inputs, index == 0, floor); break;
            case 5: dense_layer<5>(space, own, inputs, index == 0, floor); break;
            default: dense_layer<MAX_PANELS>(space, own, inputs, index == 0, floor);
        }
    }

    const int outputs = int(layers[layer_count - 1].outputs);
    const int values = int(min(i64(NETWORK_ROWS), rows - first)) * outputs;
    for (int item = threadIdx.x; item < values; item += BLOCK) {
        const float* column = reinterpret_cast<const float*>(space.hidden[item % outputs]);
        out[first * outputs + item] = column[item / outputs];
    }
}

// One thread for each unit of each run of `count` rows, so that a warp reads along a row.
KERNEL pool_rows(const float* __restrict__ hidden, i64 width, const i64* __restrict__ first,
                 i64 runs, i64 count, float* __restrict__ out) {
    const i64 run = thread_index() / width, unit = thread_index() % width;
    if (run >= runs) return;
    const float* values = hidden + first[run] * width + unit;
    float sum = 0, largest = values[0];
    for (int row = 0; row < count; ++row) {
        sum += values[row * width];
        largest = fmaxf(largest, values[row * width]);
    }
    out[2 * run * width + unit] = sum / float(count);
    out[(2 * run + 1) * width + unit] = largest;
}
