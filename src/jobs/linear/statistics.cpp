#include "jobs/linear/statistics.hpp"

#include <limits>

#include "jobs/add_tables.hpp"
#include "jobs/expanded_rows.hpp"
#include "jobs/upload.hpp"
#include "metamr/core/job.hpp"

// No reduce here is keyed, as that would double the kernels of each map.

namespace metamr::linear {
namespace {

constexpr double poison = std::numeric_limits<double>::quiet_NaN();  // fails like any other bad value
constexpr Index no_row = std::numeric_limits<Index>::max();

struct Square {
  bool keeps_sign;

  METAMR_INLINE double operator()(double value) const { return value * (keeps_sign ? std::fabs(value) : value); }
};

/// Into the weight, deviations and squares. Sparse rows sum only what they store, and add how many rows have a weight,
/// and each column's stored weight and count of such rows.
struct AddDeviations {
  DeviationOptions options;

  METAMR_HD void operator()(auto& team, const auto& row, const auto& origin) const {
    const bool is_given = options.weights != nullptr;
    const double weight = is_given ? options.weights[row.position] : row.weight >= 0 ? row.weight : poison;
    if (is_given && weight == 0) return;
    team.emit(part<0>, weight);
    if constexpr (SparseExpression<decltype(row.x)>) {
      const double count = weight != 0 ? 1 : 0;
      const auto x = each_stored([](double value, double mean) { return value - mean; }, row.x, origin.row);
      const auto ones = each_stored([](double /*value*/) { return 1.0; }, row.x);
      team.emit(part<1>, weight * x);
      team.emit(part<2>, weight * each_stored(Square{options.keeps_sign}, x));
      team.emit(part<3>, count);
      team.emit(part<4>, weight * ones);
      team.emit(part<5>, count * ones);
    } else {
      const auto x = cast<double>(row.x) - origin.row;
      team.emit(part<1>, weight * x);
      team.emit(part<2>, weight * each(Square{options.keeps_sign}, x));
    }
  }
};

/// In a struct, so that a GPU's team does not hold it in the registers that its sums need.
struct Origin {
  View<const double> row;
};

template <class T, class Matrix>
auto deviations_job(const Rows<T, Matrix>& rows, const DeviationOptions& options) {
  const Sum<double> total;
  const VectorSum<double> columns{rows.x.columns()};
  if constexpr (std::is_same_v<Matrix, SparseMatrixView<T>>) {
    return MapReduceJob{AddDeviations{options}, Several{total, columns, columns, total, columns, columns}};
  } else {
    return MapReduceJob{AddDeviations{options}, Several{total, columns, columns}};
  }
}

/// A tile map into the tables of dense rows.
struct AddExpanded {
  DeviationOptions options;
  Expansion form;

  template <class AnyTile>
  void operator()(const AnyTile& tile, const Origin& origin) const {
    const auto add = [&](const auto& rows) {
      add_tables(tile, deviations_job(rows, options).accumulate(tile.level(), rows, origin));
    };
    for_each_expanded(tile.level(), tile.records(), add, form);
  }
};

/// A column has a gap where its pattern deviates from 1. Given weights need no gaps.
template <Space S, class T>
DeviationSums sum_expanded(const LevelIn<S>& level, const SparseRows<T>& rows, std::span<const double> origin,
                           const DeviationOptions& options) {
  const VectorSum<double> columns{rows.x.columns()};
  const auto sum = [&](Expansion form, const std::vector<double>& about) {
    const Buffer<double> on_level = upload(level, about);
    const MapReduceJob job{Tiled{AddExpanded{options, form}}, Several{Sum<double>{}, columns, columns}};
    const auto sums = job.run(level, rows, Origin{on_level.view()});
    return DeviationSums{
        sums[part<0>], {sums[part<1>].begin(), sums[part<1>].end()}, {sums[part<2>].begin(), sums[part<2>].end()}};
  };
  DeviationSums all = sum(Expansion::values, {origin.begin(), origin.end()});
  if (options.weights != nullptr) return all;
  const DeviationSums pattern = sum(Expansion::pattern, std::vector<double>(origin.size(), 1));
  for (const double gaps : pattern.squares) all.has_gaps.push_back(gaps != 0);
  return all;
}

template <Space S, class T, class Matrix>
DeviationSums sum_on(const LevelIn<S>& level, const Rows<T, Matrix>& rows, std::span<const double> origin,
                     const DeviationOptions& options) {
  if constexpr (S == Space::device && std::is_same_v<Matrix, SparseMatrixView<T>>) {
    // A CPU never expands, so ranks need to agree only if all are on GPUs.
    const bool all_expand =
        level.is_uniform() && level.meet({.records = stay_sparse(level, rows) ? 1 : 0}).records == 0;
    if (all_expand) return sum_expanded(level, rows, origin, options);
  }
  Buffer<double> on_level{level, std::ssize(origin), Allocation::scratch};
  on_level.assign(origin);
  const auto sums = deviations_job(rows, options).run(level, rows, Origin{on_level.view()});
  DeviationSums all{
      sums[part<0>], {sums[part<1>].begin(), sums[part<1>].end()}, {sums[part<2>].begin(), sums[part<2>].end()}};
  if constexpr (std::is_same_v<Matrix, SparseMatrixView<T>>) {
    for (Index j = 0; j < rows.x.columns(); ++j) {
      // The difference of two equal weights would be rounding, which a far origin would magnify.
      all.has_gaps.push_back(sums[part<5>][j] != sums[part<3>]);
      const double zeros = all.weight - sums[part<4>][j];
      if (!all.has_gaps.back() || (zeros < 0 && !options.keeps_sign)) continue;
      all.deviations[j] -= zeros * origin[j];
      all.squares[j] += zeros * Square{options.keeps_sign}(-origin[j]);
    }
  }
  return all;
}

/// Gives the row's index and its first bad column, counting features, targets, the weight and then the class.
struct FirstBadValue {
  Index classes;

  template <class T, class Features>
  METAMR_HD Indexed<Index> operator()(const Row<T, Features>& row) const {
    const Index d = row.x.size();
    const Index t = row.targets.size();
    if constexpr (SparseExpression<Features>) {
      if (const Index k = first_in(row.x.values); k < row.x.stored()) return {row.index, row.x.indices[k]};
    } else {
      if (const Index j = first_in(row.x); j < d) return {row.index, j};
    }
    if (const Index j = first_in(row.targets); j < t) return {row.index, d + j};
    if (!(row.weight >= 0 && std::isfinite(row.weight))) return {row.index, d + t};
    return {classes == 0 || is_class(row.y, classes) ? no_row : row.index, d + t + 1};
  }

  template <class T>
  static METAMR_HD Index first_in(View<const T> values) {
    Index i = 0;
    while (i < values.size() && std::isfinite(values[i])) ++i;
    return i;
  }
};

}  // namespace

DeviationSums sum_deviations(const Level& level, const detail::RowsVariant& rows, std::span<const double> origin,
                             const DeviationOptions& options) {
  return detail::dispatch_rows(level, rows,
                               [&](const auto& on, const auto& typed) { return sum_on(on, typed, origin, options); });
}

}  // namespace metamr::linear

metamr::Checkpoint metamr::detail::open_checkpoint(const Level& level, const RowsVariant& rows, Index classes,
                                                   const CheckpointOptions& options,
                                                   const std::vector<Setting>& settings) {
  const auto hash = [&](const auto& on, const auto& typed) {
    const auto sum = MapReduceJob{HashRecord{}, Sum<std::uint64_t>{}}.run(on, typed, classes);
    return Fingerprint{sum.records(), typed.x.columns(), sizeof(*typed.weights), sum.value()};
  };
  return {level, options, settings,
          needs_fingerprint(level, options) ? dispatch_rows(level, rows, hash) : Fingerprint{}};
}

void metamr::detail::explain_bad_sum(const Level& level, const RowsVariant& rows, Index classes) {
  const MapReduceJob job{linear::FirstBadValue{classes}, ArgMin<Index>{}};
  throw Error{dispatch_rows(level, rows, [&](const auto& on, const auto& typed) {
    const auto [row, column] = job.run(on, typed).value();
    if (row == linear::no_row) return text("the values are too large: their squares overflow double precision");
    const Index d = typed.x.columns();
    const Index weight = d + typed.y.columns();
    const std::string where = text("row ", row, " (counting from 0): ");
    if (column > weight) return text(where, "the target is no class from 0 to ", classes - 1);
    if (column == weight) return text(where, "the weight is negative or not finite");
    return text(where, column < d ? text("feature column ", column) : text("target ", column - d),
                " is NaN or infinite");
  })};
}
