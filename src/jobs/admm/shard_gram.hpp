#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "jobs/admm/local_steps.hpp"
#include "jobs/admm/row_matrix.hpp"
#include "jobs/expanded_rows.hpp"
#include "jobs/linear/square_table.hpp"
#include "jobs/upload.hpp"
#include "metamr/job/team_rows.hpp"

// A shard's squared loss as a quadratic, from one pass over its rows. Its rounds then read no rows.

namespace metamr::admm {

/// The loss at the model `base` + v is `at_base` + `slope`·v + vᵀ·`hessian`·v/2.
struct Quadratic {
  MatrixView<double> hessian;
  View<double> base;
  View<double> slope;
  View<double> squares;  ///< of each column as it was summed, to which its rounding is relative
  double* at_base;
  View<double> at_anchor;  ///< room for the gradient there
};

/// For each cell of the Hessian. It centres the sums of a linear::Design, and makes them shares of all ranks' weight.
struct FillQuadratic {
  MatrixView<const double> sums;
  const double* shift;
  const double* centre;
  double share;
  Quadratic to;

  METAMR_HD void operator()(Index cell) const {
    const Index size = to.base.size();
    const Index i = cell / size;
    const Index j = cell % size;
    const Index target = size - 1;
    const double scale = share / sums[size][size];
    const auto with_ones = [&](Index k) { return k < target ? sums[size][k] : 0; };
    const Index low = detail::lesser(i, j);
    const Index high = detail::greater(i, j);
    to.hessian[i][j] = scale * ((high < target ? sums[high][low] : 0) + gap(low) * with_ones(high) +
                                gap(high) * (with_ones(low) + gap(low) * sums[size][size]));
    if (i != j) return;
    to.base[i] = i < target ? 0 : shift[target];
    to.slope[i] = -scale * ((i < target ? sums[target][i] : 0) + gap(i) * sums[size][target]);
    to.squares[i] = scale * (i < target ? sums[i][i] : sums[size][size]);
    if (i == 0) *to.at_base = scale * sums[target][target] / 2;
  }

  /// What a centred feature is above its shifted one. The intercept's has none of the latter.
  METAMR_INLINE double gap(Index k) const { return (k + 1 < to.base.size() ? shift[k] : 0) - centre[k]; }
};

/// A shard's round after its Anchor, with the same search as on the rows. It runs as one team. Where the quadratic's
/// terms cancel, as in a close fit or between huge cells, it leaves the round to the rows.
struct QuadraticRound {
  Local local;
  Quadratic loss;
  double penalty;  ///< the shard's share of that at the anchor
  double relaxation;

  METAMR_HD void operator()(auto& team) const {
    const Local& l = local;
    team.assign(l.step, l.anchor - loss.base);
    team.assign(l.direction, l.x - loss.base);
    for_each_row(team, shape(), [&](auto& part, Index i) {
      const double at_anchor = part.sum(loss.hessian[i] * l.step);
      const double at_x = part.sum(loss.hessian[i] * l.direction);
      part.once([&] {
        loss.at_anchor[i] = loss.slope[i] + at_anchor;
        l.gradient[i] = loss.slope[i] + at_x;
      });
    });
    const double value = *loss.at_base + team.sum((loss.slope + loss.at_anchor) * l.step) / 2;
    const double most_terms = most_cancellation * (value + penalty) - *loss.at_base;
    if (!(team.sum(loss.squares * square(l.step)) < most_terms)) return l.aim_at(team, l.anchor);

    team.assign(l.gradient, l.gradient + l.dual + l.rho * l.metric * (l.x - l.anchor));
    const double gradient_size = l.begin_search(team);
    Index steps = 0;
    for (double left = gradient_size; left > reduction * reduction * gradient_size && steps < most_inner_rounds;
         ++steps) {
      for_each_row(team, shape(), [&](auto& part, Index i) {
        const double product = part.sum(loss.hessian[i] * l.direction);
        part.once([&] { l.product[i] = product + l.rho * l.metric[i] * l.direction[i]; });
      });
      left = l.conjugate_step(team, left);
    }
    const double terms = team.sum(loss.squares * square(l.x + l.step - loss.base));
    if (!(terms < most_terms && gradient_size < HUGE_VAL)) return l.aim_at(team, l.anchor);

    team.assign(l.x, l.x + l.step);
    const auto at_x = l.rho * l.metric * (l.anchor - l.x) - l.dual - l.residual;
    const double rise = team.sum((loss.at_anchor + at_x) * (l.anchor - l.x)) / 2;
    team.once([&] {
      l.scalars->gradient_size = gradient_size;
      l.scalars->by_gram = {true, value, rise, steps};
    });
    FinishRound{l, relaxation}(team);
  }

 private:
  static constexpr double most_cancellation = 1e5;

  METAMR_INLINE Shape shape() const { return {loss.hessian.rows(), loss.hessian.rows()}; }
};

/// All calls are local.
class ShardGram {
 public:
  static constexpr Index most_columns = 2048;

  /// The largest matrix that these rows may get: as many cells as they have values, or on a CPU four for each sparse
  /// entry, for which a pass pays more than a product does for so many cells.
  template <class AnyRows>
  static Index most_cells(const Level& leaf, const AnyRows& rows) {
    const Index each = detail::is_sparse_rows<AnyRows> && leaf.space() == Space::host ? 4 : 1;
    return std::min(each * detail::stored_values(rows), most_columns * most_columns);
  }

  /// Whether the matrix is within that, and costs less than the passes that it saves.
  static bool suits(const Level& leaf, const detail::RowsVariant& rows) {
    return std::visit(
        [&](const auto& typed) {
          const Index d = typed.x.columns();
          return typed.size() > 0 && d * d <= most_cells(leaf, typed) &&
                 d <= 128 + 64 * detail::stored_values(typed) / typed.size();
        },
        rows);
  }

  /// `centre` is as in Local. The rows have that `share` of all weight, which is above 0. It is of no use if a Deadline
  /// passes meanwhile.
  ShardGram(const Level& leaf, const detail::RowsVariant& rows, const Buffer<double>& centre, double target_centre,
            double share)
      : cells_(leaf, centre.size() + 5, centre.size(), Allocation::scratch) {
    const Index size = centre.size();
    detail::dispatch_rows(leaf, rows, [&](const auto& on, const auto& typed) {
      const bool by_entries = goes_by_entries(on, typed);
      std::vector<double> origin = by_entries ? std::vector<double>(size) : centre.to_vector();
      origin.back() = target_centre;
      const Buffer<double> shift = upload(on, origin);
      const auto sums = linear::reduce_square(on, typed, size + 1, KeyedSum<double>{size + 1, size + 1},
                                              AddRows{shift.data(), by_entries});
      for_each(on, size * size, FillQuadratic{sums.totals().matrix(), shift.data(), centre.data(), share, view()});
    });
  }

  Quadratic view() {
    const MatrixView<double> all = cells_.view();
    const Index size = all.columns();
    return {all.slice({0, size}), all[size], all[size + 1], all[size + 2], all[size + 3].data(), all[size + 4]};
  }

 private:
  struct AddRows {
    const double* shift;
    bool by_entries;

    template <Space S, class T>
    void operator()(const LevelIn<S>& leaf, const Rows<T>& rows, double* table) const {
      linear::add_gram(leaf, linear::Design<T>{rows, shift}, table);
    }

    template <Space S, class T>
    void operator()(const LevelIn<S>& leaf, const SparseRows<T>& rows, double* table) const {
      if (!by_entries) return for_each_expanded(leaf, rows, [&](const Rows<T>& run) { (*this)(leaf, run, table); });
      const Index d = rows.x.columns();
      add_entry_products(leaf.threads(), rows.size(), {table, d + 2, d + 2}, [&](Index i, const auto& add) {
        const SparseRow<T> row = rows.x[i];
        for (Index k = 0; k < row.stored(); ++k) add(row.indices[k], row.values[k]);
        add(d, rows.y[i][0] - shift[d]);
        add(d + 1, 1);
        return rows.weights != nullptr ? double{rows.weights[i]} : 1.0;
      });
    }
  };

  template <class AnyRows>
  static bool goes_by_entries([[maybe_unused]] const Level& leaf, [[maybe_unused]] const AnyRows& rows) {
    if constexpr (detail::is_sparse_rows<AnyRows>) {
      return leaf.space() == Space::host && suits_entry_products(rows.x, rows.x.columns());
    } else {
      return false;
    }
  }

  MatrixBuffer<double> cells_;
};

}  // namespace metamr::admm
