#include "jobs/kmeans/cpu/screen.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "jobs/kmeans/cpu/row_loops.hpp"
#include "metamr/core/vector_width.hpp"
#include "metamr/detail/cpu/vector_fold.hpp"

namespace metamr::kmeans::cpu {
namespace {

/// The low bits of a score that give way to its slot within the group, so that a minimum carries its own place.
std::int32_t slot_mask(const PackedCenters& centers) {
  return static_cast<std::int32_t>(std::bit_ceil(static_cast<std::uint32_t>(centers.group_size())) - 1);
}

/// Scores rows against panels of `Vectors` vectors. Vectors pass by reference, which no instruction set changes.
template <int Lanes, int Vectors, Form How>
struct Kernel {
  using Floats = typename detail::VectorFold<float, Lanes>::Vector;
  using Keys = typename detail::VectorFold<std::int32_t, Lanes>::Vector;

  static constexpr int width = Lanes * Vectors;
  static constexpr int rows_in_registers = Lanes == 4 || (Lanes == 8 && Vectors == 2) ? 4 : 8;

  /// The two least keys of each lane. A key is a score's bits: negative ones come first, in no useful order.
  struct LeastTwo {
    Keys first;
    Keys second;

    METAMR_HOST_INLINE void join(const LeastTwo& other) {
      const Keys loser = first < other.first ? other.first : first;
      const Keys least_second = second < other.second ? second : other.second;
      first = first < other.first ? first : other.first;
      second = loser < least_second ? loser : least_second;
    }
  };

  template <int Rows>
  static METAMR_HOST_INLINE void score(const PackedCenters& centers, Index first_slot, const ScaledRow* const* rows,
                                       Floats (&sums)[Rows][Vectors]) {
    const float* x[Rows];
    for (int r = 0; r < Rows; ++r) x[r] = rows[r]->x;
    const auto for_each_sum = [&](const float* cells, const auto& step) {
#pragma GCC unroll 2
      for (int v = 0; v < Vectors; ++v) {
        Floats of_slots;
        std::memcpy(&of_slots, cells + v * Lanes, sizeof of_slots);
#pragma GCC unroll 8
        for (int r = 0; r < Rows; ++r) step(sums[r][v], of_slots, r);
      }
    };
    const float* const squares = centers.least_squares(How) + first_slot;
    for_each_sum(squares, [&](Floats& sum, const Floats& square, int r) {
      sum = How == Form::expanded ? square + rows[r]->least_square : Floats{};
    });
    const float* panel = centers.panel(first_slot);
    const Index columns = centers.columns();
    for (Index c = 0; c < columns; ++c, panel += width) {
      for_each_sum(panel, [&](Floats& sum, const Floats& column, int r) {
        if constexpr (How == Form::expanded) {
          sum += column * x[r][c];
        } else {
          const Floats gap = column * 0.5F + x[r][c];
          sum += gap * gap;
        }
      });
    }
    if constexpr (How == Form::differences) {
      const float kept = 1 - centers.scaling().share(How);
      for_each_sum(squares, [&](Floats& sum, const Floats& square, int r) {
        sum = sum * kept + (square + rows[r]->least_square);
      });
    }
  }

  /// Where a fold finds its operands in two vectors. The first two stay within groups of four lanes, which takes the
  /// quickest shuffles, and the later ones move whole groups.
  static constexpr int source_of(int count, int lane, int odd) {
    const bool is_within_groups = 4 * count > Lanes;
    return is_within_groups ? lane % 4 / 2 * Lanes + lane / 4 * 4 + lane % 2 * 2 + odd
                            : (lane / 4 * 2 + odd) * 4 + lane % 4;
  }

  /// Halves the lanes of each of two rows or runs of rows, and puts them side by side.
  template <int Count, int... Lane>
  static METAMR_HOST_INLINE void fold_pair(LeastTwo& into, const LeastTwo& a, const LeastTwo& b,
                                           std::integer_sequence<int, Lane...> /*lanes*/) {
    LeastTwo even{__builtin_shufflevector(a.first, b.first, source_of(Count, Lane, 0)...),
                  __builtin_shufflevector(a.second, b.second, source_of(Count, Lane, 0)...)};
    even.join({__builtin_shufflevector(a.first, b.first, source_of(Count, Lane, 1)...),
               __builtin_shufflevector(a.second, b.second, source_of(Count, Lane, 1)...)});
    into = even;
  }

  /// Leaves in lane r of `least[0]` the two least of all lanes of `least[r]`.
  template <int Count = Lanes>
  static METAMR_HOST_INLINE void fold_rows(LeastTwo* least) {
#pragma GCC unroll 8
    for (int i = 0; i < Count / 2; ++i) {
      fold_pair<Count>(least[i], least[2 * i], least[2 * i + 1], std::make_integer_sequence<int, Lanes>{});
    }
    if constexpr (Count > 2) fold_rows<Count / 2>(least);
  }

  static METAMR_HOST_INLINE void scan(const PackedCenters& centers, Extent slots, std::int32_t mask,
                                      const ScaledRow* const* rows, Index count, LeastTwo* least) {
    const Keys none = Keys{} + std::bit_cast<std::int32_t>(std::numeric_limits<float>::max());
    for (int r = 0; r < Lanes; ++r) least[r] = {none, none};
    Keys places;
    for (int lane = 0; lane < Lanes; ++lane) places[lane] = lane;
    for (Index slot = slots.first; slot < slots.end(); slot += width, places += width) {
      for (int row = 0; row < count; row += rows_in_registers) {
        Floats sums[rows_in_registers][Vectors];
        score(centers, slot, rows + row, sums);
#pragma GCC unroll 8
        for (int r = 0; r < rows_in_registers; ++r) {
          LeastTwo both = least[row + r];
#pragma GCC unroll 2
          for (int v = 0; v < Vectors; ++v) {
            const Keys key = (reinterpret_cast<Keys>(sums[r][v]) & ~mask) | (places + v * Lanes);
            const Keys loser = both.first < key ? key : both.first;
            both.first = both.first < key ? both.first : key;
            both.second = both.second < loser ? both.second : loser;
          }
          least[row + r] = both;
        }
      }
    }
  }

  static METAMR_HOST_INLINE void distances(const Keys& keys, std::int32_t mask, float (&out)[Lanes]) {
    const Keys scores = (keys < 0 ? Keys{} : keys) & ~mask;
    Steps<float, Lanes>::store(out, reinterpret_cast<Floats>(scores));
    METAMR_VECTOR_LOOP
    for (int lane = 0; lane < Lanes; ++lane) out[lane] = std::sqrt(out[lane]) * downward;
  }

  static void screen(const PackedCenters& centers, Index group, View<const int> listed, ScaledRow* rows, float* lower) {
    const Extent slots = centers.slots_of(group);
    const std::int32_t mask = slot_mask(centers);
    for (Index first = 0; first < listed.size(); first += Lanes) {
      const Index count = std::min<Index>(Lanes, listed.size() - first);
      const ScaledRow* tile[Lanes];
      for (Index r = 0; r < Lanes; ++r) tile[r] = rows + listed[first + std::min(r, count - 1)];
      LeastTwo least[Lanes];
      scan(centers, slots, mask, tile, count, least);
      fold_rows(least);

      float nearest[Lanes];
      float next[Lanes];
      distances(least[0].first, mask, nearest);
      distances(least[0].second, mask, next);
      const Keys winners = (least[0].first & mask) + static_cast<std::int32_t>(slots.first);
      for (Index r = 0; r < count; ++r) {
        const int i = listed[first + r];
        lower[i] = nearest[r];
        rows[i].bounds.meet(nearest[r], static_cast<std::uint32_t>(winners[r]), next[r]);
      }
    }
  }

  static void score_all(const PackedCenters& centers, Index group, const ScaledRow* row, float* scores) {
    const Extent slots = centers.slots_of(group);
    for (Index done = 0; done < slots.count; done += width) {
      Floats sums[1][Vectors];
      score(centers, slots.first + done, &row, sums);
      std::memcpy(scores + done, sums, sizeof sums);
    }
  }
};

template <class Work>
void with_kernel(const PackedCenters& centers, Form form, const Work& work) {
  const auto in_form = [&]<Form How>() {
    with_widest_vectors([&](auto bytes) {
      constexpr int lanes = bytes() / 4;
      centers.panel_width() == lanes ? work(Kernel<lanes, 1, How>{}) : work(Kernel<lanes, 2, How>{});
    });
  };
  form == Form::expanded ? in_form.template operator()<Form::expanded>()
                         : in_form.template operator()<Form::differences>();
}

}  // namespace

void screen_group(const PackedCenters& centers, Form form, Index group, View<const int> listed, ScaledRow* rows,
                  float* lower) {
  with_kernel(centers, form, [&](auto kernel) { kernel.screen(centers, group, listed, rows, lower); });
}

float screen_shortfall(const PackedCenters& centers) {
  return 1 + static_cast<float>(slot_mask(centers) + 32) * 0x1p-23F;  // the lost bits, the root and `downward`
}

void score_group(const PackedCenters& centers, Form form, Index group, const ScaledRow& row, float* scores) {
  with_kernel(centers, form, [&](auto kernel) { kernel.score_all(centers, group, &row, scores); });
}

}  // namespace metamr::kmeans::cpu
