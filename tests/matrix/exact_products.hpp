#pragma once

// The inputs of a matrix map's trial, and both of its products by plain loops in a wider type.

#include <cstdint>
#include <functional>
#include <vector>

#include "metamr/job/matrix_map.hpp"
#include "support/tables.hpp"

namespace test {

using metamr::MatrixView;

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

}  // namespace test
