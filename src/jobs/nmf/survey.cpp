#include <cmath>
#include <limits>
#include <string>

#include "jobs/nmf/problem.hpp"

namespace metamr::nmf {
namespace {

constexpr Index no_negative = std::numeric_limits<Index>::max();

/// Gives a row's weight, its weighted sum and squares, and its index with its first negative column.
struct SurveyRow {
  template <class T, class Features>
  METAMR_HD Tuple<double, double, double, Indexed<Index>> operator()(const Row<T, Features>& row) const {
    View<const T> values;
    if constexpr (SparseExpression<Features>) {
      values = row.x.values;
    } else {
      values = row.x;
    }
    double sum = 0;
    double squares = 0;
    Index negative = -1;
    for (Index i = values.size() - 1; i >= 0; --i) {
      const double value = values[i];
      sum += value;
      squares += value * value;
      if (value < 0) negative = i;
    }
    if constexpr (SparseExpression<Features>) {
      if (negative >= 0) negative = row.x.indices[negative];
    }
    const double weight = row.weight >= 0 ? double{row.weight} : double{NAN};
    return {weight, weight * sum, weight * squares, Indexed<Index>{negative >= 0 ? row.index : no_negative, negative}};
  }
};

}  // namespace

Survey survey(const Level& level, const detail::RowsVariant& rows, const Schema& schema) {
  const MapReduceJob job{SurveyRow{}, Several{Sum<double>{}, Sum<double>{}, Sum<double>{}, ArgMin<Index>{}}};
  return detail::dispatch_rows(level, rows, [&](const auto& on, const auto& typed) {
    const auto sums = job.run(on, typed);
    if (!std::isfinite(sums[Part<0>{}] + sums[Part<2>{}])) detail::explain_bad_sum(level, rows);
    if (const Indexed<Index> first = sums[Part<3>{}]; first.value != no_negative) {
      const std::string name = first.index < std::ssize(schema.features) ? schema.features[first.index] : "";
      detail::fail("row ", first.value, " (counting from 0): feature column ", first.index,
                   name.empty() ? "" : " ('" + name + "')", " is negative, and nmf takes no such value");
    }
    const bool has_weights = level.meet({.records = typed.weights != nullptr ? 1 : 0}).records > 0;
    return Survey{sums[Part<0>{}], sums[Part<1>{}], sums[Part<2>{}], has_weights};
  });
}

}  // namespace metamr::nmf
