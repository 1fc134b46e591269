#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "cli/console.hpp"
#include "cli/job.hpp"
#include "cli/number_text.hpp"
#include "cli/row_lines.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/data/tensor_file.hpp"

namespace metamr::cli {
namespace {

/// `targets` counts the columns that the model's targets take in a file.
LoadOptions features_only(const PredictCommand& command, const Schema& schema, Index features, Index targets) {
  LoadOptions options = without_targets(load_options(command.input));
  if (options.weights) options.ignore.push_back(*options.weights);
  options.weights.reset();

  Schema& like = options.like.emplace(schema);
  if (like.roles.empty()) {  // a model trained on memory: any targets follow the features
    like.roles.assign(features, feature_role);
    for (Index target = 0; target < targets; ++target) like.roles.push_back(target);
  }
  return options;
}

/// Collective. What the model predicts for this rank's rows.
template <class Model>
auto predictions_of(const Level& level, const PredictCommand& command, const Model& model, Index features,
                    Index targets) {
  const LoadOptions options = features_only(command, model.schema, features, targets);
  decltype(predict(level, model, std::declval<Dataset<float>>())) predictions;
  with_dtype(level, command.input, [&](auto zero) {
    predictions = predict(level, model, load<decltype(zero)>(level, command.input.file, options));
  });
  return predictions;
}

std::string csv_cell(const std::string& text) {
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

void append_line(std::string& text, std::span<const double> row, const std::vector<std::string>& classes) {
  if (classes.empty()) {
    for (const double value : row) {
      append_number(text, value);
      text += ',';
    }
    text.back() = '\n';
  } else {
    text += csv_cell(classes[std::max_element(row.begin(), row.end()) - row.begin()]);
    text += '\n';
  }
}

/// For a model that gives each row `width` numbers: its targets, or a score for each class.
template <class Model>
void predict_numbers(const Level& level, const PredictCommand& command, const Model& model, Index features,
                     Index width) {
  const std::vector<double> predictions =
      predictions_of(level, command, model, features, model.schema.classes.empty() ? width : 1);
  const Index rows = std::ssize(predictions) / width;
  const Index first_row = place_in_order(level, rows).first;
  const auto misfit = std::find_if(predictions.begin(), predictions.end(), [](double p) { return !std::isfinite(p); });
  if (misfit != predictions.end()) {
    detail::fail(command.input.file, ", row ", first_row + (misfit - predictions.begin()) / width + 1,
                 ": the prediction overflows; check the row's values");
  }
  write_lines(level, command.out, rows, [&](std::string& text, Index row) {
    append_line(text, std::span{predictions}.subspan(row * width, width), model.schema.classes);
  });
}

}  // namespace

void run(const Level& level, const PredictCommand& command) {
  check_outputs(level, {command.out}, {command.model, command.input.file});
  const std::string kind = load_tensors(level, command.model).kind;
  if (kind == kmeans_model_kind) {
    const KMeansModel model = load_kmeans_model(level, command.model);
    write_labels(level, command.out, predictions_of(level, command, model, model.columns, 0));
  } else if (kind == cnn_model_kind) {
    const CnnModel model = load_cnn_model(level, command.model);
    predict_numbers(level, command, model, model.network.input().size(), model.network.classes());
  } else {
    const LinearModel model = load_linear_model(level, command.model);
    predict_numbers(level, command, model, model.columns, model.targets());
  }
}

}  // namespace metamr::cli
