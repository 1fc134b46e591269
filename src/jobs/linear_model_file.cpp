#include "jobs/model_support.hpp"
#include "metamr/data/schema_file.hpp"
#include "metamr/jobs/linear_model.hpp"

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

}  // namespace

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

}  // namespace metamr
