#include "metamr/jobs/one_versus_rest.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "jobs/time_limit.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/iterate/setting.hpp"

namespace metamr {
namespace {

using detail::fail;

void check(const OneVersusRestOptions& options, Index classes) {
  if (!classifies(options.each.loss)) fail("one-versus-rest needs a classifier's loss");
  if (!options.each.checkpoint.path.empty()) fail("one-versus-rest saves no checkpoint");
  if (classes < 2) fail("one-versus-rest needs at least two classes, as class numbers or one-hot columns");
  const std::vector<double>& factors = options.class_weights;
  if (!factors.empty() && std::ssize(factors) != classes) {
    fail("there are ", factors.size(), " class weights for ", classes, " classes");
  }
  if (!std::ranges::all_of(factors, [](double factor) { return std::isfinite(factor) && factor > 0; })) {
    fail("each class weight must be finite and above 0");
  }
}

template <class T>
std::vector<T> on_host(const Level& level, MatrixView<const T> matrix) {
  std::vector<T> values(static_cast<std::size_t>(matrix.rows() * matrix.columns()));
  if (values.empty()) return values;
  const MatrixView<T> to{values.data(), matrix.rows(), matrix.columns()};
  level.backend().copy_rows(detail::as_bytes(to), detail::as_bytes(matrix));
  level.fence();
  return values;
}

/// A class number or a one-hot row, or -1 if it is neither.
template <class T>
Index class_in(View<const T> targets, Index classes) {
  if (targets.size() == 1) {
    const T number = targets[0];
    return number >= 0 && number < static_cast<T>(classes) && std::trunc(number) == number ? Index(number) : -1;
  }
  const T* const hot = std::ranges::find(targets, 1);
  return hot != targets.end() && std::ranges::count(targets, 0) == classes - 1 ? hot - targets.begin() : -1;
}

/// This rank's classes and weights, in host memory.
template <class T>
struct Labels {
  template <class Matrix>
  Labels(const Level& level, const Rows<T, Matrix>& rows, Index class_count)
      : weights(rows.weights != nullptr ? on_host(level, MatrixView<const T>{rows.weights, rows.size(), 1})
                                        : std::vector<T>(rows.size(), 1)) {
    const std::vector<T> values = on_host(level, rows.y);
    const MatrixView<const T> targets{values.data(), rows.size(), rows.y.columns()};
    for (Index i = 0; i < rows.size(); ++i) {
      classes.push_back(class_in(targets[i], class_count));
      if (classes.back() < 0) fail("row ", rows.index_at(i), " (counting from 0): the target is none of the classes");
    }
  }

  std::vector<T> weights;
  std::vector<Index> classes;
};

/// Collective.
double sum_over_ranks(const Level& level, double own) {
  double sum = 0;
  for (const double other : all_gather(level, own)) sum += other;
  return sum;
}

/// A constant score, at which no row has a loss that a double resolves.
AdmmFit absent_class(const Level& level, Index columns, AdmmLoss loss) {
  AdmmFit fit;
  fit.model.coefficients.resize(columns);
  fit.model.intercept = loss == AdmmLoss::logistic ? -40 : -1;
  fit.report = {.reason = StopReason::converged, .ranks = std::vector<RankReport>(level.ranks())};
  return fit;
}

/// Collective. Fits class `chosen`, whose rows weigh `factor` times as much.
template <class T, class Matrix>
AdmmFit fit_class(const Level& level, Rows<T, Matrix> rows, Labels<T> labels, Index chosen, double factor,
                  AdmmOptions options) {
  std::vector<T> targets(labels.classes.size());
  double inside = 0;
  double outside = 0;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    const bool is_chosen = labels.classes[i] == chosen;
    targets[i] = is_chosen ? 1 : 0;
    (is_chosen ? inside : outside) += labels.weights[i];
    if (is_chosen) labels.weights[i] *= static_cast<T>(factor);
  }
  inside = sum_over_ranks(level, inside);
  outside = sum_over_ranks(level, outside);
  if (inside == 0 && outside > 0) return absent_class(level, rows.x.columns(), options.loss);
  // ADMM takes the mean over the new weights, so the penalties shrink with it. It names any bad weight itself.
  if (const double shrink = (inside + outside) / (factor * inside + outside); shrink > 0) {
    options.l1 *= shrink;
    options.l2 *= shrink;
  }
  const Buffer<T> y{level, targets};
  const Buffer<T> weights{level, labels.weights};
  rows.y = {y.data(), rows.size(), 1};
  rows.weights = weights.data();
  return fit_admm(level, Dataset<T, Matrix>{level, rows, nullptr}, options);
}

}  // namespace

template <class T, class Matrix>
OneVersusRestFit fit_one_versus_rest(const Level& level, const Dataset<T, Matrix>& data,
                                     const OneVersusRestOptions& options) {
  return level.guard([&] {
    const Stopwatch clock;
    const Index classes = data.outputs();
    check(options, classes);
    const Labels<T> labels{level, data.records(level), classes};
    OneVersusRestFit fit{.model = {.columns = data.columns(), .schema = data.schema()}};
    for (Index chosen = 0; chosen < classes; ++chosen) {
      const double factor = options.class_weights.empty() ? 1 : options.class_weights[chosen];
      check_agreement(level, {{"class_weights", factor}});
      AdmmFit one = fit_class(level, data.records(level), labels, chosen, factor,
                              detail::after_seconds(clock.seconds(), options.each));
      fit.model.coefficients.insert(fit.model.coefficients.end(), one.model.coefficients.begin(),
                                    one.model.coefficients.end());
      fit.model.intercept.push_back(one.model.intercept);
      const StopReason reason = fit.reports.emplace_back(std::move(one.report)).reason;
      if (reason == StopReason::time_limit || reason == StopReason::interrupted || reason == StopReason::callback)
        break;
    }
    fit.model.coefficients.resize(classes * data.columns());
    fit.model.intercept.resize(classes);
    return fit;
  });
}

template OneVersusRestFit fit_one_versus_rest(const Level&, const Dataset<float>&, const OneVersusRestOptions&);
template OneVersusRestFit fit_one_versus_rest(const Level&, const Dataset<double>&, const OneVersusRestOptions&);
template OneVersusRestFit fit_one_versus_rest(const Level&, const SparseDataset<float>&, const OneVersusRestOptions&);
template OneVersusRestFit fit_one_versus_rest(const Level&, const SparseDataset<double>&, const OneVersusRestOptions&);

}  // namespace metamr
