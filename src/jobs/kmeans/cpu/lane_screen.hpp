#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "jobs/kmeans/cpu/packed_centers.hpp"
#include "jobs/kmeans/cpu/row_loops.hpp"
#include "jobs/kmeans/cpu/tuning.hpp"

namespace metamr::kmeans::cpu {

/// Screens a tile of rows against few centres, with a row in each lane. No lane then waits for a spare slot, and none
/// is joined with another. For use inside `with_widest_vectors`.
template <class T, int Lanes>
class LaneScreen {
 public:
  static constexpr int vectors = tuning::lane_screen_vectors;
  static constexpr int rows = vectors * Lanes;

  static bool suits(const PackedCenters& centers) {
    return centers.clusters() <= std::min<Index>(centers.panel_width(), tuning::lane_screen_clusters) &&
           centers.columns() >= Lanes && centers.columns() <= tuning::lane_screen_columns;
  }

  /// `tile` has room for `rows` values of each column.
  METAMR_HOST_INLINE LaneScreen(const PackedCenters& centers, const T* origin, float* tile)
      : centers_(centers), origin_(origin), tile_(tile), steps_(centers.columns()) {}

  /// Takes the first `rows` of those listed, or all if they are fewer, and starts to fetch as many more.
  METAMR_HOST_INLINE void screen(MatrixView<const T> x, View<const int> listed) {
    Leaders leaders[vectors];
    for (int v = 0; v < vectors; ++v) {
      const T* own[Lanes];
      for (int r = 0; r < Lanes; ++r) own[r] = x[listed[std::min<Index>(v * Lanes + r, listed.size() - 1)]].data();
      stage(own, tile_ + v * Lanes, leaders[v].square);
    }
    const Index pairs = divide_up(centers_.clusters(), 2);
    // Fetches in a burst would wait for each other, so they are spread over the products.
    const Index run = std::max(divide_up(centers_.columns(), divide_up(rows, pairs)), shortest_run);
    const Index share = divide_up(rows, pairs * divide_up(centers_.columns(), run));
    Index ahead = rows;
    const auto fetch = [&] {
      const Index end = std::min({ahead + share, listed.size(), Index{2} * rows});
      for (; ahead < end; ++ahead) prefetch_row(x[listed[ahead]]);
    };
    for (Index pair = 0; pair < pairs; ++pair) meet_pair(2 * pair, leaders, run, fetch);
    for (int v = 0; v < vectors; ++v) bound_distances(v * Lanes, leaders[v]);
  }

  /// Whether the row's bounds prove that `slot` is its nearest.
  bool settles(int row) const { return upper_[row] < lower_[row]; }
  Index slot(int row) const { return slots_[row]; }
  float upper(int row) const { return upper_[row]; }
  float lower(int row) const { return lower_[row]; }

 private:
  using Row = Steps<float, Lanes>;
  using Floats = typename Row::Vector;

  static constexpr Index shortest_run = 16;

  /// A row's squared norm, and its two least scores without that.
  struct Leaders {
    Floats square{};
    Floats first = Floats{} + infinity;
    Floats second = Floats{} + infinity;
    typename Row::Mask slot{};
  };

  /// With a `Run` of 1, interleaves halves of each group of four lanes. Otherwise swaps runs between the two.
  template <int Run, int... Lane>
  static METAMR_HOST_INLINE void mix(Floats& a, Floats& b, std::integer_sequence<int, Lane...> /*lanes*/) {
    constexpr auto source = [](int lane, int high) {
      if (Run == 1) return lane % 2 * Lanes + lane / 4 * 4 + high * 2 + lane % 4 / 2;
      return lane / Run % 2 * Lanes + (lane & ~Run) + high * Run;
    };
    const Floats low = __builtin_shufflevector(a, b, source(Lane, 0)...);
    b = __builtin_shufflevector(a, b, source(Lane, 1)...);
    a = low;
  }

  template <int Apart, int Run>
  static METAMR_HOST_INLINE void mix_pairs(Floats (&square)[Lanes]) {
#pragma GCC unroll 16
    for (int r = 0; r < Lanes; ++r) {
      if ((r & Apart) == 0) mix<Run>(square[r], square[r + Apart], std::make_integer_sequence<int, Lanes>{});
    }
  }

  /// Scales a vector's worth of rows, and lays them in the tile column by column. `norms` are squared.
  METAMR_HOST_INLINE void stage(const T* const* own, float* cells, Floats& norms) {
    const auto scale = static_cast<T>(centers_.scaling().scale);
    Floats squares[4]{};  // the slack allows for a norm's rounding in four sums
    steps_.for_each([&, origin = origin_](Index c, const auto& fresh) {
      Floats square[Lanes];
#pragma GCC unroll 16
      for (int r = 0; r < Lanes; ++r) scale_values(square[r], own[r] + c, origin + c, scale);
      mix_pairs<2, 1>(square);
      mix_pairs<1, 1>(square);
      if constexpr (Lanes > 4) mix_pairs<4, 4>(square);
      if constexpr (Lanes > 8) mix_pairs<8, 8>(square);
#pragma GCC unroll 16
      for (int j = 0; j < Lanes; ++j) {
        if (fresh[j] == 0) continue;
        Row::store(cells + (c + j) * rows, square[j]);
        squares[j % 4] += square[j] * square[j];
      }
    });
    norms = (squares[0] + squares[1]) + (squares[2] + squares[3]);
  }

  /// Calls `fetch` before each `run` of columns.
  template <class Fetch>
  METAMR_HOST_INLINE void meet_pair(Index first_slot, Leaders (&leaders)[vectors], Index run,
                                    const Fetch& fetch) const {
    Floats sums[vectors][2]{};
    const float* panel = centers_.panel(0) + first_slot;
    const float* cells = tile_;
    const Index width = centers_.panel_width();
    for (Index left = centers_.columns(); left > 0; left -= run) {
      fetch();
      for (const float* const end = cells + std::min(left, run) * rows; cells != end; cells += rows, panel += width) {
#pragma GCC unroll 4
        for (int v = 0; v < vectors; ++v) {
          Floats column;
          Row::load(column, cells + v * Lanes);
          sums[v][0] += column * panel[0];
          sums[v][1] += column * panel[1];
        }
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < 2 * vectors; ++i) {
      Leaders& own = leaders[i / 2];
      const Floats score = sums[i / 2][i % 2] + centers_.least_squares(Form::expanded)[first_slot + i % 2];
      const Floats loser = own.first > score ? own.first : score;
      own.second = loser < own.second ? loser : own.second;
      own.slot = score < own.first ? static_cast<std::int32_t>(first_slot + i % 2) : own.slot;
      own.first = score < own.first ? score : own.first;
    }
  }

  /// A row out of the scaling's range gets no upper bound.
  METAMR_HOST_INLINE void bound_distances(int first, const Leaders& leaders) {
    const Scaling& scaling = centers_.scaling();
    Floats slacks{};
#pragma GCC unroll 16
    for (int r = 0; r < Lanes; ++r) slacks[r] = centers_.slack(leaders.slot[r], Form::expanded);
    const Floats slack = scaling.rounding * leaders.square + scaling.underflow;
    const Floats nearest = leaders.first + (leaders.square - slack);
    const Floats next = leaders.second + (leaders.square - slack);
    const Floats greatest = (nearest > 0 ? nearest : 0) + 2 * (slack + slacks);  // the score can err by its slacks
    Steps<std::int32_t, Lanes>::store(slots_ + first, leaders.slot);
    Row::store(upper_ + first, leaders.square <= scaling.widest_square ? greatest : infinity);
    Row::store(lower_ + first, next > 0 ? next : 0);
    METAMR_VECTOR_LOOP
    for (int r = first; r < first + Lanes; ++r) {
      upper_[r] = std::sqrt(upper_[r]) * upward;
      lower_[r] = std::sqrt(lower_[r]) * downward;
    }
  }

  const PackedCenters& centers_;
  const T* origin_;
  float* tile_;
  Row steps_;
  float upper_[rows]{};
  float lower_[rows]{};
  std::int32_t slots_[rows]{};
};

}  // namespace metamr::kmeans::cpu
