#include "metamr/jobs/linear_model.hpp"

#include <numeric>

#include "jobs/linear/predictions.hpp"
#include "jobs/linear/statistics.hpp"
#include "jobs/model_support.hpp"
#include "metamr/data/schema_file.hpp"

namespace metamr {
namespace {

void check(const LinearModel& model) {
  if (model.columns < 0 || model.targets() == 0 || std::ssize(model.coefficients) != model.targets() * model.columns) {
    detail::fail("there are ", model.coefficients.size(), " coefficients for ", model.columns, " features and ",
                 model.targets(), " targets");
  }
  if (!detail::all_finite(model.coefficients) || !detail::all_finite(model.intercept)) {
    detail::fail("a coefficient is not finite");
  }
  check_schema(model.schema, model.columns, model.targets());
}

template <class T, class Matrix>
void check_fit(const LinearModel& model, const Dataset<T, Matrix>& data) {
  if (static_cast<Index>(model.coefficients.size()) != model.targets() * model.columns) {
    throw Error{"the model's coefficients do not match its columns and targets"};
  }
  detail::check_count(data.columns(), model.columns, "feature columns");
}

}  // namespace

double linear::r_squared(const ColumnMoments& moments, const std::vector<double>& squared_errors, double rounding) {
  double sum = 0;
  auto column = static_cast<Index>(moments.mean.size() - squared_errors.size());
  for (const double squared : squared_errors) {
    const double error = squared / moments.weight;
    if (moments.is_flat(column, true, rounding)) {
      sum += error <= rounding * moments.mean_square(column, false) ? 1 : 0;
    } else {
      sum += 1 - error / moments.mean_square(column, true);
    }
    ++column;
  }
  return sum / static_cast<double>(squared_errors.size());
}

template <class T, class Matrix>
std::vector<double> predict(const Level& level, const LinearModel& model, const Dataset<T, Matrix>& data) {
  return level.guard([&] {
    check_fit(model, data);
    return linear::predictions(level, data.records(level), model);
  });
}

template <class T, class Matrix>
LinearScore score(const Level& level, const LinearModel& model, const Dataset<T, Matrix>& data) {
  return level.guard([&] {
    check_fit(model, data);
    detail::check_count(data.outputs(), model.targets(), "targets");
    const double moment_vectors = 12.0 + 4 * level.threads();
    linear::require_memory(level, model, moment_vectors * static_cast<double>(model.columns + model.targets()));
    const Index classes = detail::numbered_classes(data);
    const ColumnMoments moments = linear::one_hot_moments(level, data.records(level), classes);
    const linear::Errors errors = linear::measure_errors(level, data.records(level), model, classes);
    const double squared = std::accumulate(errors.squared.begin(), errors.squared.end(), 0.0);
    return LinearScore{.r2 = linear::r_squared(moments, errors.squared, rounding_of<T>),
                       .mean_squared_error = squared / moments.weight / static_cast<double>(model.targets()),
                       .accuracy = errors.accuracy()};
  });
}

void save(const Level& level, const LinearModel& model, const std::filesystem::path& path) {
  detail::save_model(level, path, [&] {
    check(model);
    TensorFile file{.kind = linear_model_kind};
    store_schema(model.schema, file);
    file.tensors["coef"] = Tensor::of(model.coefficients, {model.targets(), model.columns});
    file.tensors["intercept"] = Tensor::of(model.intercept, {model.targets()});
    return file;
  });
}

LinearModel load_linear_model(const Level& level, const std::filesystem::path& path) {
  return detail::load_model(level, path, linear_model_kind, "linear model", [](const TensorFile& file) {
    const Tensor& coefficients = detail::tensor_in(file, "coef", 2);
    LinearModel model{.columns = coefficients.shape[1],
                      .coefficients = coefficients.values<double>(),
                      .intercept = detail::tensor_in(file, "intercept", 1).values<double>(),
                      .schema = stored_schema(file)};
    check(model);
    return model;
  });
}

#define METAMR_LINEAR_MODEL(Data)                                                      \
  template std::vector<double> predict(const Level&, const LinearModel&, const Data&); \
  template LinearScore score(const Level&, const LinearModel&, const Data&)

METAMR_LINEAR_MODEL(Dataset<float>);
METAMR_LINEAR_MODEL(Dataset<double>);
METAMR_LINEAR_MODEL(SparseDataset<float>);
METAMR_LINEAR_MODEL(SparseDataset<double>);

}  // namespace metamr
