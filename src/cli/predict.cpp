#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <utility>

#include "cli/console.hpp"
#include "cli/job.hpp"
#include "cli/number_text.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/threads.hpp"

namespace metamr::cli {
namespace {

LoadOptions features_only(const PredictCommand& command, const LinearModel& model) {
  LoadOptions options = load_options(command.input);
  options.ignore.insert(options.ignore.end(), options.targets.begin(), options.targets.end());
  if (options.weights) options.ignore.push_back(*options.weights);
  options.targets.clear();
  options.weights.reset();
  options.has_targets = false;

  Schema& like = options.like.emplace(model.schema);
  if (like.roles.empty()) {  // a model trained on memory: any targets follow the features
    like.roles.assign(model.columns, feature_role);
    for (Index target = 0; target < (like.classes.empty() ? model.targets() : 1); ++target)
      like.roles.push_back(target);
  }
  return options;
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

/// Collective. The lines for this rank's rows.
std::string lines_of(const Level& level, const std::vector<double>& predictions, const LinearModel& model,
                     const std::string& file) {
  const Index width = model.targets();
  const Index rows = std::ssize(predictions) / width;
  const Index first_row = place_in_order(level, rows).first;
  const auto misfit = std::find_if(predictions.begin(), predictions.end(), [](double p) { return !std::isfinite(p); });
  if (misfit != predictions.end()) {
    detail::fail(file, ", row ", first_row + (misfit - predictions.begin()) / width + 1,
                 ": the prediction overflows; check the row's values");
  }
  std::vector<std::string> parts(level.threads());
  on_threads(level.threads(), [&](int thread) {
    const Extent mine = even_share(rows, thread, level.threads());
    std::string part;
    for (Index row = mine.first; row < mine.end(); ++row) {
      append_line(part, std::span{predictions}.subspan(row * width, width), model.schema.classes);
    }
    parts[thread] = std::move(part);
  });
  std::string lines;
  for (std::string& part : parts) lines += std::exchange(part, {});
  return lines;
}

}  // namespace

void run(const Level& level, const PredictCommand& command) {
  check_outputs(level, {command.out}, {command.model, command.input.file});
  const LinearModel model = load_linear_model(level, command.model);
  std::vector<double> predictions;
  with_dtype(level, command.input, [&](auto zero) {
    predictions = predict(level, model, load<decltype(zero)>(level, command.input.file, features_only(command, model)));
  });
  const std::string lines = lines_of(level, predictions, model, command.input.file);

  std::optional<OutputFile> out;
  if (level.rank() == 0) out = command.out.empty() ? OutputFile::standard_output() : OutputFile{command.out};
  gather_in_order(level, lines, [&](std::string_view piece) { out->write(piece); });
  if (out) out->commit();
}

}  // namespace metamr::cli
