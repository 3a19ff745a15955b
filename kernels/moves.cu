// Copies between many pairs of arrays at once: the columns of a table, or the parts of a join.
#include "views.cuh"

constexpr int MOST_MOVES = 32;

struct Move {
    View from, to;
    i64 source_rows, rows, columns, first_block;
};

struct Moves {
    Move each[MOST_MOVES];
};

template <class T>
DEVICE void move_as(const Move& move, const View& chosen, i64 first, i64 stride) {
    stride_over(move.rows, move.columns, first, stride, [&](i64 row, i64 column) {
        i64 from = row;
        if (chosen.address) from = wrapped(read_as<i64>(chosen, row), move.source_rows);
        element<T>(move.to, row, column) = read_as<T>(move.from, from, column);
    });
}

// Each move has its own blocks, whose threads stride over its target in raster order. `chosen` has
// the source's row for each of the target's, or else no address.
KERNEL move_rows(Moves moves, i64 count, View chosen) {
    int index = 0;
    while (index + 1 < count && moves.each[index + 1].first_block <= blockIdx.x) ++index;
    const Move move = moves.each[index];
    const i64 end = index + 1 < count ? moves.each[index + 1].first_block : i64(gridDim.x);
    const i64 first = thread_index() - move.first_block * BLOCK;
    const i64 stride = (end - move.first_block) * BLOCK;
    if (move.to.type == FLOAT32) move_as<float>(move, chosen, first, stride);
    else if (move.to.type == INT64) move_as<i64>(move, chosen, first, stride);
    else if (move.to.type == FLOAT64) move_as<double>(move, chosen, first, stride);
    else if (move.to.type == INT32) move_as<int>(move, chosen, first, stride);
    else move_as<u8>(move, chosen, first, stride);
}
