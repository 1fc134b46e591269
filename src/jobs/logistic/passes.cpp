#include "jobs/logistic/passes.hpp"

#include <cmath>
#include <limits>

#include "jobs/logistic/maps.hpp"
#include "jobs/smooth/centred_job.hpp"
#include "jobs/smooth/survey.hpp"

namespace metamr::logistic {

/// Into a Min: twice the index of a row with a negative weight, or one more for a row that breaks the rule.
struct FindBadTarget {
  static constexpr Index none = std::numeric_limits<Index>::max();

  TargetRule rule;

  template <class T>
  METAMR_HD Index operator()(const Row<T>& row) const {
    if (row.weight < 0) return 2 * row.index;
    if (row.targets.size() == 1) {
      const bool is_number = row.y >= 0 && row.y < static_cast<double>(rule.classes) && std::floor(row.y) == row.y;
      return is_number || (rule.takes_minus_one && row.y == -1) ? Index{none} : 2 * row.index + 1;
    }
    double sum = 0;
    for (const T share : row.targets) sum += (rule.takes_shares ? share >= 0 : share == 0 || share == 1) ? share : NAN;
    return std::fabs(sum - 1) <= 1e-5 ? Index{none} : 2 * row.index + 1;
  }
};

void check_targets(const Level& level, const detail::RowsVariant& rows, const TargetRule& rule) {
  detail::dispatch_rows(level, rows, [&](const auto& on, const auto& typed) {
    using T = typename std::remove_cvref_t<decltype(typed)>::value_type;
    const Rows<T> targets{typed.y,         typed.y,         typed.weights, typed.shard_index, typed.first_position,
                          typed.positions, typed.index_step};
    const Index found = MapReduceJob{FindBadTarget{rule}, Min<Index>{}}.run(on, targets).value();
    if (found == FindBadTarget::none) return;
    detail::fail("row ", found / 2, " (counting from 0): ",
                 found % 2 == 0                               ? "the weight is negative or not finite"
                 : rule.takes_shares && typed.y.columns() > 1 ? "the targets are not shares that sum to 1"
                 : rule.takes_minus_one ? "the target is none of 0, -1 and 1; load other labels as one-hot"
                                        : detail::text("the target is no class from 0 to ", rule.classes - 1));
  });
}

LogisticScore measure(const Level& level, const detail::RowsVariant& rows, const LogisticModel& model) {
  if (model.classes() > 2) {
    smooth::Point point{std::vector<double>(model.columns), model.coefficients};
    point.values.insert(point.values.end(), model.intercept.begin(), model.intercept.end());
    const smooth::Survey sums = smooth::survey(level, rows, point, {});
    return {sums.loss / sums.weight(), sums.hits / sums.weight()};
  }
  const Buffer<double> w = upload(level, model.coefficients);
  const MapReduceJob job{BinaryScore{model.intercept[0]}, Several{Sum<double>{}, Sum<double>{}, Sum<double>{}}};
  const auto sums =
      detail::dispatch_rows(level, rows, [&](const auto& on, const auto& typed) { return job.run(on, typed, w); });
  const double weight = sums[part<1>] + sums[part<2>];
  return {sums[part<0>] / weight, sums[part<1>] / weight};
}

/// What the maps see at a point. It is no lambda, as nvcc cannot name one in a kernel's type.
template <class T>
struct ParametersAt {
  Index scores;
  const Buffer<T>& centre;

  Parameters<T> operator()(View<const T> point) const { return Parameters<T>::of(point, scores, centre.view()); }
};

template <class T>
struct OneScoreAt {
  ParametersAt<T> parameters;

  auto operator()(View<const T> point) const {
    const Parameters<T> model = parameters(point);
    return Tuple{model.w[0], model.centre, model.intercept.data()};
  }
};

template <class T, class Matrix>
smooth::Minimum minimise_on(const Level& level, const Rows<T, Matrix>& data, const Buffer<double>& centre,
                            const Update& update, const std::vector<double>& start, const LoopOptions& loop,
                            Checkpoint& checkpoint) {
  Buffer<T> map_centre;
  const auto follow_centre = [&] {
    map_centre = smooth::centre_for_map<T>(level, centre.to_vector(), stay_sparse(level, data));
  };
  follow_centre();
  checkpoint.hook({.after_restore = follow_centre});

  const Index d = data.x.columns();
  const Index k = update.objective.unpenalised;  // an intercept for each score
  const ParametersAt<T> parameters{k, map_centre};
  const MapReduceJob on_any_rows{BinaryGradient{}, Several{Sum<double>{}, VectorSum<T>{d}, Sum<double>{}}};
  return dispatch(level, [&](const auto& on) {
    const auto binary = smooth::job_for(on, data, on_any_rows, on_any_rows);
    const auto multinomial = smooth::centred_job<ScoresOf>(
        on, data, SoftmaxGradient{}, Several{Sum<double>{}, WeightedRows<T>{k, d}, WeightSums<double>{k}});
    return k == 1 ? smooth::minimise<T>(on, binary, OneScoreAt<T>{parameters}, data, update, start, loop, checkpoint)
                  : smooth::minimise<T>(on, multinomial, parameters, data, update, start, loop, checkpoint);
  });
}

smooth::Minimum minimise(const Level& level, const detail::RowsVariant& rows, const Buffer<double>& centre,
                         const Update& update, const std::vector<double>& start, const LoopOptions& loop,
                         Checkpoint& checkpoint) {
  return std::visit(
      [&](const auto& typed) { return minimise_on(level, typed, centre, update, start, loop, checkpoint); }, rows);
}

}  // namespace metamr::logistic
