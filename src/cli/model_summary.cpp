#include "cli/model_summary.hpp"

#include <string>

namespace metamr::cli {

void summarise_coefficients(const LinearModel& model, Summary& summary) {
  const Schema& schema = model.schema;
  if (model.targets() == 1) {
    summary.set("coef", model.coefficients);
    summary.set("intercept", model.intercept[0]);
  } else {
    summary.set_rows("coef", model.coefficients, model.columns);
    summary.set("intercept", model.intercept);
  }
  if (!schema.features.empty()) summary.set("features", schema.features);
  if (!schema.targets.empty()) summary.set("targets", schema.targets);
  if (!schema.classes.empty()) summary.set("classes", schema.classes);

  if (!schema.targets.empty()) summary.say("target", listed(schema.targets));
  if (!schema.classes.empty()) summary.say("classes", listed(schema.classes));
  if (model.targets() > 1 || model.columns > most_shown) {
    summary.say("coefficients", detail::text(model.targets(), " x ", model.columns, "; --json lists them"));
    return;
  }
  summary.say("intercept", rounded(model.intercept[0], 10));
  for (Index i = 0; i < model.columns; ++i) {
    summary.say("coef " + (schema.features.empty() ? std::to_string(i) : schema.features[i]),
                rounded(model.coefficients[i], 10));
  }
}

void summarise_centers(const std::vector<double>& centers, Index columns, const Schema& schema, Summary& summary) {
  const Index k = std::ssize(centers) / columns;
  summary.set_rows("centers", centers, columns);
  if (!schema.features.empty()) summary.set("features", schema.features);
  if (k > most_shown || columns > most_shown)
    return summary.say("centres", detail::text(k, " x ", columns, "; --json lists them"));
  if (!schema.features.empty()) summary.say("features", listed(schema.features));
  std::vector<std::string> texts(columns);
  for (Index j = 0; j < k; ++j) {
    for (Index c = 0; c < columns; ++c) texts[c] = rounded(centers[j * columns + c]);
    summary.say(detail::text("centre ", j), listed(texts));
  }
}

}  // namespace metamr::cli
