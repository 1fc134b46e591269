#include "jobs/grid/softmax_pass.hpp"

#include <cmath>

#include "jobs/add_tables.hpp"
#include "jobs/logistic/maps.hpp"
#include "metamr/jobs/dispatch.hpp"

namespace metamr::grid {

/// The logarithm of a sum of exponentials.
struct LogSum {
  using value_type = double;
  static constexpr Traits traits{.commutes = true};

  METAMR_INLINE double identity() const { return -HUGE_VAL; }

  METAMR_INLINE double operator()(double a, double b) const {
    const double top = Max<double>{}(a, b);
    return top == -HUGE_VAL ? top : top + std::log1p(std::exp(-std::fabs(a - b)));
  }
};

/// A number for each row of a block, which the ranks along a row of the grid join.
struct RowNumbers {
  double* values = nullptr;
  Index first_position = 0;

  METAMR_INLINE double& of(const auto& row) const { return values[row.position - first_position]; }
};

/// The first matrix map: each row's log-sum over this rank's classes.
struct OwnLogSum {
  RowNumbers log_sums;

  METAMR_HD void operator()(auto& team, const auto& row, const auto& scores) const {
    const double top = team.max(scores);
    const double log_sum = top + std::log(team.sum(exp(scores - top)));
    team.once([&] { log_sums.of(row) = log_sum; });
  }
};

/// The second: the loss of the rows of this rank's classes, and their gradient, from the log-sums over all classes.
struct OwnGradient {
  Extent classes;
  Index all_classes;
  RowNumbers log_sums;
  RowNumbers squared_errors;  ///< if they are wanted, weighted

  METAMR_HD void operator()(auto& team, const auto& row, const auto& scores) const {
    const auto log_shares = scores - log_sums.of(row);
    team.emit(row.weight * exp(log_shares));
    const auto targets = smooth::targets_of(row, all_classes).slice(classes);
    team.emit(part<0>, -row.weight * targets.subtract(team, row.weight, log_shares));
    if (squared_errors.values == nullptr || row.weight == 0) return;
    const auto errors = team.weights() / row.weight;
    const double squares = row.weight * team.sum(square(errors));
    team.once([&] { squared_errors.of(row) = squares; });
  }
};

/// For the check. Its weights are some centred features and a 1, times the root of the row's squared errors.
struct ScaleByErrors {
  Extent some;
  RowNumbers squared_errors;

  METAMR_HD void operator()(auto& team, const auto& row, const auto& /*scores*/,
                            const logistic::Parameters<double>& model) const {
    const double root = std::sqrt(squared_errors.of(row));
    const View<double> weights = team.weights();
    team.assign(weights.slice({0, some.count}), root * (row.x.slice(some) - model.centre.slice(some)));
    team.once([&] { weights[some.count] = root; });
  }
};

/// A tile map into the loss, the coefficients' gradient or the products, and the intercepts' gradient. It is collective
/// over a row of the grid.
template <Space S>
struct SoftmaxBlock {
  LevelIn<S> row;
  const SoftmaxPart& own;

  template <class AnyTile>
  void operator()(const AnyTile& tile, const logistic::Parameters<double>& model) const {
    const auto& rows = tile.records();
    const auto run = [&](const auto& map, const auto& reduce) {
      return MapReduceJob{map, reduce}.accumulate(tile.level(), rows, model);
    };
    const auto numbers = [&](auto& table) { return RowNumbers{table.totals().value().data(), rows.first_position}; };
    const Dots scores{logistic::ScoresOf{}};
    const Index k = own.classes.count;
    const Several tables{Sum<double>{}, WeightedRows<double>{k, rows.x.columns()}, WeightSums<double>{k}};

    Accumulator log_sums{row, Vector<LogSum>{rows.size()}};
    run(Scored{scores, OwnLogSum{numbers(log_sums)}}, Sum<double>{});
    log_sums.all_reduce();
    OwnGradient gradient{own.classes, own.all_classes, numbers(log_sums), {}};
    if (own.checked.count == 0) return add_tables(tile, run(Scored{scores, gradient}, tables));

    Accumulator squared_errors{row, VectorSum<double>{rows.size()}};
    gradient.squared_errors = numbers(squared_errors);
    run(Scored{scores, gradient}, tables);
    squared_errors.all_reduce();
    const Index side = own.checked.count + 1;
    const Scored products{NoScores<InDouble>{}, ScaleByErrors{own.checked, gradient.squared_errors}};
    add_table(tile, part<1>, run(products, WeightProducts<double>{side, side}), part<0>);
  }

  struct InDouble {
    ScoreModel<double> operator()() const { return {}; }
  };
};

template <class T>
std::vector<double> softmax_sums(const RankGrid<>& grid, const Level& column, const Rows<T>& rows,
                                 const SoftmaxPart& own) {
  const Index d = rows.x.columns();
  const Index side = own.checked.count + 1;
  const Several reduce{Sum<double>{}, side > 1 ? KeyedSum<double>{side, side} : KeyedSum<double>{own.classes.count, d},
                       VectorSum<double>{own.classes.count}};
  const auto result = dispatch(grid.all(), [&]<Space S>(const LevelIn<S>& level) {
    Buffer<double> point{level, own.point.size(), Allocation::scratch};
    point.assign({own.point.begin(), own.point.end()});
    const auto model = logistic::Parameters<double>::of(point.view(), own.classes.count, own.centre);
    Accumulator total{LevelIn<S>{column}, reduce};
    grid.in_rows([&](const Level& row) {
      const Tiled map{SoftmaxBlock<S>{LevelIn<S>{row}, own}, {.rows = block_rows, .runs_jobs = true}};
      MapReduceJob{map, reduce}.fold(level, rows, model, total);
    });
    grid.in_columns([&](const Level& /*column*/) { total.all_reduce(); });
    return total.result();
  });
  const MatrixView<const double> matrix = result[Part<1>{}];
  const View<const double> intercepts = result[Part<2>{}];
  std::vector<double> sums{result[Part<0>{}]};
  sums.insert(sums.end(), matrix.data(), matrix.data() + matrix.rows() * matrix.columns());
  sums.insert(sums.end(), intercepts.begin(), intercepts.end());
  return sums;
}

template std::vector<double> softmax_sums(const RankGrid<>&, const Level&, const Rows<float>&, const SoftmaxPart&);
template std::vector<double> softmax_sums(const RankGrid<>&, const Level&, const Rows<double>&, const SoftmaxPart&);

}  // namespace metamr::grid
