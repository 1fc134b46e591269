#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "jobs/smooth/survey_maps.hpp"

// A survey's second step for a sketch. In each block, a record goes to two of the many rows, with random signs, so that
// two records that matter alone cannot hide each other. Settled records have a quarter of the rows to themselves: the
// others' noise would hide which way a step presses on them.

namespace metamr::smooth {

/// The rows that one copy of the settled records, or of the others, is hashed to. Each run of `count` indices goes
/// round them from a random start, so a row can find its records, as a record can its row.
struct Buckets {
  Index first_pair;
  Index count;
  int half;

  static METAMR_INLINE Buckets of(Index block_rows, bool is_settled, int half) {
    const Index eighth = block_rows / 8;
    return {is_settled ? 0 : eighth, is_settled ? eighth : 3 * eighth, half};
  }

  METAMR_INLINE Index row_of(Index index) const {
    const Index place = index % count - start(index / count);
    return 2 * (first_pair + (place < 0 ? place + count : place)) + half;
  }

  METAMR_INLINE Index index_in(Index run, Index row) const {
    const Index place = row / 2 - first_pair + start(run);
    return run * count + (place < count ? place : place - count);
  }

  METAMR_INLINE double factor(Index index, double curvature) const {
    const double root = std::sqrt(std::fabs(curvature) / 2);
    return random_bits(1 + half, static_cast<std::uint64_t>(index)) % 2 == 0 ? root : -root;
  }

 private:
  METAMR_INLINE Index start(Index run) const {
    const std::uint64_t bits = random_bits(3 + half, static_cast<std::uint64_t>(run)) >> 32;
    return static_cast<Index>(bits * static_cast<std::uint64_t>(count) >> 32);
  }
};

/// A team map into the rows, and their column of ones.
struct SketchRow {
  METAMR_HD void operator()(auto& team, const auto& row, const SurveyState& s) const {
    const auto x = offsets(cast<double>(row.x), s.origin);
    const Index block_rows = s.probe.block_rows(x.size());
    const View<const double> curvatures = s.notes.of(row);
    for (Index j = 0; j < curvatures.size(); ++j) {
      for (int half = 0; half < 2 && curvatures[j] != 0; ++half) {
        const Buckets buckets = Buckets::of(block_rows, curvatures[j] < 0, half);
        const Index key = j * block_rows + buckets.row_of(row.index);
        const double factor = buckets.factor(row.index, curvatures[j]);
        team.emit(part<0>, key, factor * x);
        team.emit(part<1>, key, factor);
      }
    }
  }
};

/// The same sums from dense records, for a GPU, which would have to sort so many emits. A call takes some columns of
/// one row, in one slice of the runs.
template <class T>
struct GatherSketch {
  static constexpr int width = 8;

  MatrixView<const T> x;
  Holding holding;
  SurveyState s;
  Index slices;
  double* partial;  ///< for each slice and each of a chunk's columns, a cell for each row, chunk and block

  METAMR_INLINE Index blocks() const { return s.notes.cells.columns(); }
  METAMR_INLINE Index chunks() const { return x.columns() / width + 1; }
  METAMR_INLINE Index block_rows() const { return s.probe.block_rows(x.columns()); }
  METAMR_INLINE Index calls_in_slice() const { return block_rows() * chunks() * blocks(); }

  METAMR_HD void operator()(Index call) const {
    const Index j = call % blocks();
    const Index first_column = call / blocks() % chunks() * width;
    const Index row = call / (blocks() * chunks()) % block_rows();
    const Index slice = call / calls_in_slice();
    const bool is_settled = row < block_rows() / 4;
    const Buckets buckets = Buckets::of(block_rows(), is_settled, static_cast<int>(row % 2));
    const Index last_run =
        is_settled && s.probe.settled_below == 0 ? -1 : holding.index_of(x.rows() - 1) / buckets.count;
    Pack<double, width> sums{};
    for (Index run = holding.first / buckets.count + slice; run <= last_run; run += slices) {
      const Index index = buckets.index_in(run, row);
      const Index i = holding.step == 1 ? index - holding.first : (index - holding.first) / holding.step;
      if (i < 0 || i >= x.rows() || holding.index_of(i) != index) continue;
      const double curvature = s.notes.cells[i][j];
      if (curvature == 0 || (curvature < 0) != is_settled) continue;
      const double factor = buckets.factor(index, curvature);
      METAMR_UNROLL
      for (int c = 0; c < width; ++c) {
        const Index column = first_column + c;
        sums[c] += factor * (column < x.columns() ? x[i][column] - s.origin[column] : 1);
      }
    }
    METAMR_UNROLL
    for (int c = 0; c < width; ++c) partial[(slice * width + c) * calls_in_slice() + call % calls_in_slice()] = sums[c];
  }
};

/// For each cell of one slice.
template <class T>
struct AddSlices {
  GatherSketch<T> sketch;
  double* features;
  double* ones;

  METAMR_HD void operator()(Index cell) const {
    const Index call = cell % sketch.calls_in_slice();
    const Index d = sketch.x.columns();
    const Index column = call / sketch.blocks() % sketch.chunks() * sketch.width + cell / sketch.calls_in_slice();
    if (column > d) return;
    double sum = 0;
    for (Index slice = 0; slice < sketch.slices; ++slice)
      sum += sketch.partial[slice * sketch.width * sketch.calls_in_slice() + cell];
    const Index key = call % sketch.blocks() * sketch.block_rows() + call / (sketch.blocks() * sketch.chunks());
    (column < d ? features[key * d + column] : ones[key]) += sum;
  }
};

/// Local. Queues adding the sketch of these rows, whose notes are the state's first.
template <Space S, class T>
void gather_sketch(const LevelIn<S>& leaf, const Rows<T>& rows, const SurveyState& state, double* features,
                   double* ones) {
  constexpr Index wanted_calls = Index{1} << 18;
  GatherSketch<T> sketch{rows.x, rows.holding(), state, 1, nullptr};
  const Index calls = sketch.calls_in_slice();
  sketch.slices = std::min({wanted_calls / calls, rows.size() / sketch.block_rows(), Index{511}}) + 1;
  Buffer<double> partial{leaf, sketch.slices * calls * sketch.width, Allocation::scratch};
  sketch.partial = partial.data();
  for_each(leaf, sketch.slices * calls, sketch);
  for_each(leaf, calls * sketch.width, AddSlices<T>{sketch, features, ones});
}

}  // namespace metamr::smooth
