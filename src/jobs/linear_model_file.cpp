#include <algorithm>
#include <cmath>
#include <string>

#include "metamr/data/schema_file.hpp"
#include "metamr/data/tensor_file.hpp"
#include "metamr/jobs/linear_model.hpp"

namespace metamr {
namespace {

constexpr const char* kind = "linear_model";

void check(const LinearModel& model) {
  if (model.columns < 0 || model.targets() == 0 || std::ssize(model.coefficients) != model.targets() * model.columns) {
    detail::fail("there are ", model.coefficients.size(), " coefficients for ", model.columns, " features and ",
                 model.targets(), " targets");
  }
  const auto finite = [](const std::vector<double>& values) {
    return std::all_of(values.begin(), values.end(), [](double value) { return std::isfinite(value); });
  };
  if (!finite(model.coefficients) || !finite(model.intercept)) detail::fail("a coefficient is not finite");
  check_schema(model.schema, model.columns, model.targets());
}

const Tensor& tensor_in(const TensorFile& file, const char* name, std::size_t dimensions) {
  const auto found = file.tensors.find(name);
  if (found == file.tensors.end() || found->second.shape.size() != dimensions) {
    detail::fail("there is no ", dimensions, "-dimensional tensor '", name, "'");
  }
  return found->second;
}

}  // namespace

void save(const Level& level, const LinearModel& model, const std::filesystem::path& path) {
  TensorFile file{.kind = kind};
  level.guard([&] {
    if (level.rank() != 0) return;
    try {
      check(model);
      store_schema(model.schema, file);
    } catch (const Error& error) {
      detail::fail("cannot write ", path.string(), ": ", error.what());
    }
    file.tensors["coef"] = Tensor::of(model.coefficients, {model.targets(), model.columns});
    file.tensors["intercept"] = Tensor::of(model.intercept, {model.targets()});
  });
  save_tensors(level, file, path);
}

LinearModel load_linear_model(const Level& level, const std::filesystem::path& path) {
  const TensorFile file = load_tensors(level, path, kind);
  return level.together([&] {
    try {
      const Tensor& coefficients = tensor_in(file, "coef", 2);
      LinearModel model{.columns = coefficients.shape[1],
                        .coefficients = coefficients.values<double>(),
                        .intercept = tensor_in(file, "intercept", 1).values<double>(),
                        .schema = stored_schema(file)};
      check(model);
      return model;
    } catch (const Error& error) {
      detail::fail(path.string(), ": this is no valid linear model: ", error.what());
    }
  });
}

}  // namespace metamr
