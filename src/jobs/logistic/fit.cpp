#include <algorithm>
#include <cmath>
#include <numeric>

#include "jobs/linear/predictions.hpp"
#include "jobs/linear/statistics.hpp"
#include "jobs/logistic/solver.hpp"
#include "jobs/model_support.hpp"
#include "jobs/time_limit.hpp"
#include "jobs/underflow.hpp"
#include "metamr/data/schema_file.hpp"
#include "metamr/iterate/meter.hpp"

namespace metamr {
namespace {

using detail::fail;

void check(const LogisticModel& model) {
  const Index rows = std::ssize(model.intercept);
  if (model.columns < 0 || rows == 0 || rows == 2 || std::ssize(model.coefficients) != rows * model.columns) {
    fail(model.coefficients.size(), " coefficients and ", rows, " intercepts are no model of ", model.columns,
         " features");
  }
  if (!detail::all_finite(model.coefficients) || !detail::all_finite(model.intercept))
    fail("a coefficient is not finite");
}

void check_with_schema(const LogisticModel& model) {
  check(model);
  const Schema& schema = model.schema;
  const bool has_one_target =
      schema.classes.empty() && schema.targets.size() <= 1 && std::ranges::find(schema.roles, 1) == schema.roles.end();
  check_schema(model.schema, model.columns, has_one_target ? 1 : model.classes());
}

/// A score for each class: for the first of two, 0.
LinearModel scores_of(const LogisticModel& model, Index columns) {
  check(model);
  detail::check_count(columns, model.columns, "feature columns");
  LinearModel scores{model.columns, model.coefficients, model.intercept};
  if (model.classes() == 2) {
    scores.coefficients.insert(scores.coefficients.begin(), model.columns, 0.0);
    scores.intercept.insert(scores.intercept.begin(), 0.0);
  }
  return scores;
}

logistic::TargetRule rule_for(const Schema& schema, Index classes) {
  return {classes, classes == 2 && !schema.class_numbers, true};
}

}  // namespace

template <class T, class Matrix>
LogisticFit fit_logistic(const Level& level, const Dataset<T, Matrix>& data, const LogisticOptions& options) {
  return level.guard([&, options = detail::with_limits(options)] {
    const Meter meter{level};
    if (data.rows() == 0 || data.columns() == 0) fail("there is no data to fit");
    if (data.schema().classes.size() == 1) fail("all rows are of the class '", data.schema().classes[0], "'");
    if (!std::isfinite(options.l2) || options.l2 < 0) fail("the l2 penalty must be finite and not negative");
    const std::vector<Setting> settings{{"job", "logreg"}, {"l2", options.l2}, {"intercept", options.intercept}};
    check_agreement(level, settings);
    smooth::require_room(level, data.columns() * (data.outputs() > 2 ? data.outputs() : 1));
    if (data.targets() == 0) fail("a classifier needs a target column");
    const ColumnMoments moments = linear::scaling_moments(level, data.records(level));
    detail::require_squares(moments, data.columns(), detail::squared_columns(data.columns(), options.l2 > 0, 0));
    logistic::check_targets(level, data.records(level), rule_for(data.schema(), std::max<Index>(data.outputs(), 2)));

    Checkpoint checkpoint = detail::open_checkpoint(level, data.records(level), detail::numbered_classes(data),
                                                    options.checkpoint, settings);
    const LogisticOptions rest = detail::after_seconds(meter.seconds(), options);
    logistic::Searcher searcher{level, data, moments, rest, checkpoint};
    LogisticFit fit = searcher.fit();
    fit.model.schema = data.schema();
    if (!detail::wants_score(options.checkpoint, fit.report.reason)) return fit;
    const LogisticScore training =
        searcher.score() ? *searcher.score() : logistic::measure(level, data.records(level), fit.model);
    const std::vector<double>& w = fit.model.coefficients;
    fit.report.objective = fit.objective =
        training.loss + (options.l2 > 0 ? options.l2 * std::inner_product(w.begin(), w.end(), w.begin(), 0.0) / 2 : 0);
    fit.accuracy = training.accuracy;
    meter.cover(fit.report);
    return fit;
  });
}

template <class T, class Matrix>
std::vector<double> probabilities(const Level& level, const LogisticModel& model, const Dataset<T, Matrix>& data) {
  return level.guard([&] {
    return linear::predictions(level, data.records(level), scores_of(model, data.columns()), linear::Link::softmax);
  });
}

template <class T, class Matrix>
std::vector<std::int32_t> predict(const Level& level, const LogisticModel& model, const Dataset<T, Matrix>& data) {
  return level.guard(
      [&] { return linear::largest_predictions(level, data.records(level), scores_of(model, data.columns())); });
}

template <class T, class Matrix>
LogisticScore score(const Level& level, const LogisticModel& model, const Dataset<T, Matrix>& data) {
  return level.guard([&] {
    check(model);
    detail::check_count(data.columns(), model.columns, "feature columns");
    if (data.targets() != 1 || !data.schema().classes.empty())
      detail::check_count(data.outputs(), model.classes(), "classes");
    const LogisticScore found = logistic::measure(level, data.records(level), model);
    if (!std::isfinite(found.loss)) column_moments(level, data);  // which names a value that is not finite
    logistic::check_targets(level, data.records(level), rule_for(data.schema(), model.classes()));
    return found;
  });
}

void save(const Level& level, const LogisticModel& model, const std::filesystem::path& path) {
  detail::save_model(level, path, [&] {
    check_with_schema(model);
    TensorFile file{.kind = logistic_model_kind};
    store_schema(model.schema, file);
    file.tensors["coef"] = Tensor::of(model.coefficients, {std::ssize(model.intercept), model.columns});
    file.tensors["intercept"] = Tensor::of(model.intercept, {std::ssize(model.intercept)});
    return file;
  });
}

LogisticModel load_logistic_model(const Level& level, const std::filesystem::path& path) {
  return detail::load_model(level, path, logistic_model_kind, "logistic model", [](const TensorFile& file) {
    const Tensor& coefficients = detail::tensor_in(file, "coef", 2);
    LogisticModel model{coefficients.shape[1], coefficients.values<double>(),
                        detail::tensor_in(file, "intercept", 1).values<double>(), stored_schema(file)};
    check_with_schema(model);
    return model;
  });
}

#define METAMR_LOGISTIC(Data)                                                                  \
  template LogisticFit fit_logistic(const Level&, const Data&, const LogisticOptions&);        \
  template std::vector<double> probabilities(const Level&, const LogisticModel&, const Data&); \
  template std::vector<std::int32_t> predict(const Level&, const LogisticModel&, const Data&); \
  template LogisticScore score(const Level&, const LogisticModel&, const Data&)

METAMR_LOGISTIC(Dataset<float>);
METAMR_LOGISTIC(Dataset<double>);
METAMR_LOGISTIC(SparseDataset<float>);
METAMR_LOGISTIC(SparseDataset<double>);

}  // namespace metamr
