#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include "cli/console.hpp"
#include "cli/job.hpp"
#include "cli/number_text.hpp"
#include "cli/row_lines.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/data/excerpt.hpp"
#include "metamr/data/tensor_file.hpp"

namespace metamr::cli {
namespace {

/// `targets` counts the columns that the model's targets take in a file.
LoadOptions features_only(const Level& level, const PredictCommand& command, const Schema& schema, Index features,
                          Index targets) {
  LoadOptions options = without_targets(load_options(level, command.input));
  if (options.weights) options.ignore.push_back(*options.weights);
  options.weights.reset();

  Schema& like = options.like.emplace(schema);
  if (like.roles.empty() && !like.libsvm) {  // a model trained on memory: any targets follow the features
    like.roles.assign(features, feature_role);
    for (Index target = 0; target < targets; ++target) like.roles.push_back(target);
  }
  return options;
}

/// Collective. What `apply(data)` gives for this rank's rows, which `rows` then names.
template <class Model, class Apply>
auto predictions_of(const Level& level, const PredictCommand& command, const Model& model, Index features,
                    Index targets, OutputRows& rows, const Apply& apply) {
  const LoadOptions options = features_only(level, command, model.schema, features, targets);
  const Files files = command.input.files;
  decltype(apply(std::declval<Dataset<float>>())) predictions;
  const auto apply_to = [&](const auto& data) {
    rows.holding = data.holding();
    predictions = apply(data);
  };
  with_dtype(level, command.input, [&]<class T>(T /*zero*/) {
    if constexpr (requires(SparseDataset<T> data) { predict(level, model, data); }) {
      if (metamr::is_sparse(level, files, options)) return apply_to(load_sparse<T>(level, files, options, &rows.ids));
    }
    apply_to(load<T>(level, files, options, &rows.ids));
  });
  return predictions;
}

void append_prediction(std::string& text, std::span<const double> row, const std::vector<std::string>& classes) {
  if (!classes.empty()) return append_cell(text, classes[std::max_element(row.begin(), row.end()) - row.begin()]);
  for (const double value : row) {
    append_number(text, value);
    text += ',';
  }
  text.pop_back();
}

/// Collective.
void refuse_overflow(const Level& level, const PredictCommand& command, const std::vector<double>& predictions,
                     Index width, Holding rows) {
  constexpr Index none = std::numeric_limits<Index>::max();
  const auto misfit = std::find_if(predictions.begin(), predictions.end(), [](double p) { return !std::isfinite(p); });
  const Index mine = misfit == predictions.end() ? none : rows.index_of((misfit - predictions.begin()) / width);
  const Index first = std::ranges::min(all_gather(level, mine));
  if (first == none || first != mine) return;
  detail::fail(command.input.name(), ", row ", first + 1, ": the prediction overflows; check the row's values");
}

/// For a model that gives each row `width` numbers: its targets, or a score for each class.
template <class Model>
void predict_numbers(const Level& level, const PredictCommand& command, const Model& model, Index features,
                     Index width) {
  OutputRows rows;
  const auto apply = [&](const auto& data) {
    if constexpr (std::is_same_v<Model, LogisticModel> || std::is_same_v<Model, CnnModel>) {
      return probabilities(level, model, data);
    } else {
      return predict(level, model, data);
    }
  };
  const std::vector<double> predictions =
      predictions_of(level, command, model, features, model.schema.classes.empty() ? width : 1, rows, apply);
  const std::vector<std::string> names = command.shares ? std::vector<std::string>{} : model.schema.classes;
  refuse_overflow(level, command, predictions, width, rows.holding);
  write_lines(level, command.out, rows, [&](std::string& text, Index row) {
    append_prediction(text, std::span{predictions}.subspan(row * width, width), names);
  });
}

void predict_scores(const Level& level, const PredictCommand& command, const AdmmModel& model) {
  if (command.shares && model.loss != AdmmLoss::logistic)
    detail::fail("--shares needs the logistic loss in a model of admm");
  const bool gives_scores =
      !classifies(model.loss) || (model.loss != AdmmLoss::logistic && model.schema.classes.empty());
  if (gives_scores) return predict_numbers(level, command, model, model.columns(), 1);
  // Every classifier chooses the second class at a score above 0, as logistic regression does.
  const LogisticModel classifier{model.columns(), model.coefficients, {model.intercept}, model.schema};
  predict_numbers(level, command, classifier, model.columns(), 2);
}

template <class Model>
void predict_clusters(const Level& level, const PredictCommand& command, const Model& model) {
  OutputRows rows;
  if constexpr (!std::is_same_v<Model, KMeansModel>) {
    if (command.shares) {
      const auto share_out = [&](const auto& data) { return memberships(level, model, data); };
      const std::vector<double> shares = predictions_of(level, command, model, model.columns, 0, rows, share_out);
      return write_lines(level, command.out, rows, [&](std::string& text, Index row) {
        append_prediction(text, std::span{shares}.subspan(row * model.k(), model.k()), {});
      });
    }
  }
  const auto label = [&](const auto& data) { return predict(level, model, data); };
  const std::vector<std::int32_t> labels = predictions_of(level, command, model, model.columns, 0, rows, label);
  write_labels(level, command.out, rows, labels);
}

}  // namespace

void run(const Level& level, const PredictCommand& command) {
  check_outputs(level, {command.out}, input_paths(command.input, {command.model}));
  const std::string kind = load_tensors(level, command.model).kind;
  const bool has_shares = kind == mixture_model_kind || kind == fuzzy_model_kind || kind == logistic_model_kind ||
                          kind == cnn_model_kind || kind == admm_model_kind;
  if (command.shares && !has_shares)
    detail::fail("--shares needs a model of logreg, admm, gmm, fcm or cnn, not a ", kind);
  if (kind == kmeans_model_kind) {
    predict_clusters(level, command, load_kmeans_model(level, command.model));
  } else if (kind == mixture_model_kind) {
    predict_clusters(level, command, load_mixture_model(level, command.model));
  } else if (kind == fuzzy_model_kind) {
    predict_clusters(level, command, load_fuzzy_model(level, command.model));
  } else if (kind == logistic_model_kind) {
    const LogisticModel model = load_logistic_model(level, command.model);
    predict_numbers(level, command, model, model.columns, model.classes());
  } else if (kind == admm_model_kind) {
    predict_scores(level, command, load_admm_model(level, command.model));
  } else if (kind == cnn_model_kind) {
    const CnnModel model = load_cnn_model(level, command.model);
    predict_numbers(level, command, model, model.network.input().size(), model.network.classes());
  } else if (kind == linear_model_kind) {
    const LinearModel model = load_linear_model(level, command.model);
    predict_numbers(level, command, model, model.columns, model.targets());
  } else {
    detail::fail(command.model, ": it holds a ", detail::excerpt(kind), ", not a model that a job saves with --out");
  }
}

}  // namespace metamr::cli
