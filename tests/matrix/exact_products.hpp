#pragma once

// The inputs of a matrix map's trial, and both of its products by plain loops in a wider type.

#include <array>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "metamr/job/matrix_map.hpp"
#include "support/tables.hpp"

namespace test {

using metamr::MatrixView;

/// k and d: one for each of a GPU's tile shapes and teams, and for each tile of its blocked route.
inline constexpr std::array<std::pair<Index, Index>, 15> routes{{{3, 1},
                                                                 {16, 32},
                                                                 {10, 100},
                                                                 {7, 300},
                                                                 {5, 500},
                                                                 {10, 784},
                                                                 {25, 30},
                                                                 {40, 33},
                                                                 {20, 132},
                                                                 {120, 5},
                                                                 {130, 8},
                                                                 {2, 900},
                                                                 {33, 513},
                                                                 {260, 17},
                                                                 {390, 1}}};

enum class Emits : std::uint8_t { rows, keys, both };

/// Negative where the record emits a whole row of weights, and k for none.
METAMR_INLINE Index emitted_key(Emits emits, Index index, Index k) {
  return emits == Emits::rows || (emits == Emits::both && index % 5 == 0) ? -1 : index * 7 % (k + 1);
}

enum class Values : std::uint8_t {
  plain,
  scaled_columns,
  shifted,
  two_groups,
  tight_groups,
  timestamps,  ///< in every third column, which no sparse row lacks, and in the next, which a few do
  tiny_weights,
  rare_giants,
  dwarf_rows,
  dwarf_factors
};
enum class About : std::uint8_t { zero, one_origin, own_origins };

struct TrialShape {
  Index rows = 0;
  Index k = 0;
  Index d = 0;
  Values values = Values::plain;
  About about = About::zero;
  Emits emits = Emits::rows;
  Index margin = 0;  // unused columns before each row's own
  bool is_sparse = false;
};

/// The last two have no rows unless the job sums them.
template <class S>
struct FoundTotals {
  MatrixView<const S> rows;
  metamr::View<const double> sums;
  MatrixView<const double> squares{};
  MatrixView<const S> products{};
};

/// For a model of S. An error is the worst, as a share of the sum of its terms' sizes.
template <class S>
struct ExactProducts {
  using Kind = metamr::detail::ScoreKind;

  ExactProducts(const TrialShape& trial_shape, Kind score_kind, bool has_float_rows);

  /// Row i of `found` is for record `index_at(i)`.
  double score_error(MatrixView<const S> found, const std::function<Index(Index)>& index_at) const;
  double total_error(const FoundTotals<S>& found) const;

  TrialShape shape;
  Kind kind;
  Table<double> x;
  std::vector<S> matrix;
  std::vector<S> bias;
  std::vector<S> scales;
  std::vector<S> weights;
  std::vector<S> origin{};
};

/// Softmax weights of a trial's scores, and the rows' sums under them, by plain loops.
struct SoftSums {
  /// With `has_giant`, one value is 10²⁰.
  SoftSums(const TrialShape& shape, metamr::detail::ScoreKind kind, bool has_giant);

  /// The worst error of a cell, as a share of the sum of its terms' sizes.
  double error_of(MatrixView<const double> found) const;

  Table<float> table;
  std::vector<float> matrix;
  float stiffness = 0;  ///< a factor of the scores that leaves the weights soft
  std::vector<double> sums;
  std::vector<double> sizes;
  double error_in_floats = 0;  ///< of a loop in f32 that takes differences first, and sums in double
};

}  // namespace test
