#include "jobs/residuals.hpp"

#include <variant>

#include "jobs/time_limit.hpp"

namespace metamr::detail {
namespace {

struct RowResidual {
  const double* factors;
  Index first_position;
  MatrixView<const double> components;
  View<const double> origin;

  template <class T, class Features>
  METAMR_HD double operator()(const Row<T, Features>& row) const {
    if (row.weight == 0) return 0;
    const double* const own = factors + (row.position - first_position) * components.rows();
    double squares = 0;
    [[maybe_unused]] Index entry = 0;
    for (Index c = 0; c < components.columns(); ++c) {
      double error = origin.empty() ? 0 : -origin[c];
      if constexpr (SparseExpression<Features>) {
        if (entry < row.x.stored() && row.x.indices[entry] == c) error += row.x.values[entry++];
      } else {
        error += row.x[c];
      }
      for (Index j = 0; j < components.rows(); ++j) error -= own[j] * components[j][c];
      squares += error * error;
    }
    return row.weight * squares;
  }
};

}  // namespace

bool needs_residuals(const Level& level, const RowsVariant& rows, double squared_error, double squares, Index k) {
  constexpr double most_sparse_steps = 1e10;  // as it visits the zeros too
  const auto is_too_slow = [&]<class Records>(const Records& typed) {
    const double cells = static_cast<double>(typed.size()) * static_cast<double>(typed.x.columns());
    return is_sparse_rows<Records> && cells * static_cast<double>(k) > most_sparse_steps;
  };
  const bool declines = squared_error >= 1e-8 * squares || std::visit(is_too_slow, rows);
  return level.meet({.records = declines ? 1 : 0}).records == 0;
}

std::optional<double> measure_residuals(const Level& level, const RowsVariant& rows, View<const double> factors,
                                        const std::vector<double>& components, const std::vector<double>& origin) {
  const Buffer<double> matrix{level, components};
  const Buffer<double> about{level, origin};
  return dispatch_rows(level, rows, [&](const auto& on, const auto& typed) {
    const Index d = typed.x.columns();
    const RowResidual map{factors.data(), typed.first_position, {matrix.data(), matrix.size() / d, d}, about.view()};
    return sum_in_time(on, map, typed, matrix.size());
  });
}

}  // namespace metamr::detail
