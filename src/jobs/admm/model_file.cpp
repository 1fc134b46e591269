#include <array>
#include <string_view>

#include "jobs/model_support.hpp"
#include "metamr/data/schema_file.hpp"
#include "metamr/jobs/admm.hpp"

namespace metamr {
namespace {

constexpr std::array<std::string_view, 6> loss_names{"squared",           "logistic",          "hinge",
                                                     "custom_regression", "custom_classifier", "squared_hinge"};

void check(const AdmmModel& model) {
  if (!detail::all_finite(model.coefficients) || !std::isfinite(model.intercept))
    detail::fail("a coefficient is not finite");
  const bool has_two_targets = !model.schema.classes.empty() || model.schema.targets.size() == 2;
  check_schema(model.schema, model.columns(), classifies(model.loss) && has_two_targets ? 2 : 1);
}

}  // namespace

void save(const Level& level, const AdmmModel& model, const std::filesystem::path& path) {
  detail::save_model(level, path, [&] {
    check(model);
    TensorFile file{.kind = admm_model_kind};
    store_schema(model.schema, file);
    file.metadata["loss"] = loss_names.at(static_cast<std::size_t>(model.loss));
    file.tensors["coef"] = Tensor::of(model.coefficients, {1, model.columns()});
    file.tensors["intercept"] = Tensor::of(std::vector{model.intercept}, {1});
    return file;
  });
}

AdmmModel load_admm_model(const Level& level, const std::filesystem::path& path) {
  return detail::load_model(level, path, admm_model_kind, "ADMM model", [](const TensorFile& file) {
    const auto name = file.metadata.find("loss");
    const auto* const loss = std::ranges::find(loss_names, name != file.metadata.end() ? name->second : "");
    if (loss == loss_names.end()) detail::fail("it names no known loss");
    const Tensor& coefficients = detail::tensor_in(file, "coef", 2);
    const std::vector<double> intercept = detail::tensor_in(file, "intercept", 1).values<double>();
    if (coefficients.shape[0] != 1 || intercept.size() != 1) detail::fail("it must have one row and one intercept");
    AdmmModel model{static_cast<AdmmLoss>(loss - loss_names.begin()), coefficients.values<double>(), intercept[0],
                    stored_schema(file)};
    check(model);
    return model;
  });
}

}  // namespace metamr
