#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "cli/console.hpp"
#include "cli/output_check.hpp"
#include "metamr/core/blocks.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/data/tensor_file.hpp"
#include "metamr/detail/files/excerpt.hpp"

namespace metamr::cli {
namespace {

RowFile row_file(const Level& level, const PredictCommand& command, RowForm form) {
  return check_row_file(level, {command.out, std::move(form)}, command.input, command.force);
}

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

/// Collective. `misfit` is the position of this rank's first row whose prediction is not finite, or past its rows.
void refuse_overflow(const Level& level, const PredictCommand& command, Holding rows, Index misfit) {
  constexpr Index none = std::numeric_limits<Index>::max();
  const Index mine = misfit < rows.count ? rows.index_of(misfit) : none;
  if (level.meet({.records = mine != none ? 1 : 0}).records == 0) return;
  if (std::ranges::min(all_gather(level, mine)) != mine) return;
  detail::fail(command.input.name(), ", row ", mine + 1, ": the prediction overflows; check the row's values");
}

/// The count of rows of `width` numbers before the first that is not finite.
Index finite_rows(const std::vector<double>& numbers, Index width) {
  return (std::ranges::find_if(numbers, [](double number) { return !std::isfinite(number); }) - numbers.begin()) /
         width;
}

/// Local. The place of the largest of each row's `width` scores, up to the first row where one is not finite.
/// `scores_of(leaf, data)` gets a block of rows at a time, so that no scores of all rows are held.
template <class T, class Matrix, class Scores>
std::vector<std::int32_t> likeliest(const Level& leaf, const Dataset<T, Matrix>& data, Index width,
                                    const Scores& scores_of) {
  constexpr Index least_scores = Index{1} << 21;
  // Each block costs a copy of the model, which its scores should outweigh.
  const Index step = round_up(std::max(least_scores / width, data.columns()), Index{256});
  std::vector<std::int32_t> labels;
  bool overflows = false;
  for_each_block(leaf, data.records(leaf), [&](const Rows<T, Matrix>& rows) {
    for (Index first = 0; first < rows.size() && !overflows; first += step) {
      const Extent run{first, std::min(step, rows.size() - first)};
      const Dataset<T, Matrix> block{leaf, {.x = rows.x.slice(run), .y = {}}, nullptr};
      const std::vector<double> scores = scores_of(leaf, block);
      const Index finite = finite_rows(scores, width);
      for (auto row = scores.begin(); row != scores.begin() + finite * width; row += width) {
        labels.push_back(static_cast<std::int32_t>(std::max_element(row, row + width) - row));
      }
      overflows = finite < run.count;
    }
  });
  return labels;
}

/// For a model that gives each row `width` numbers: its targets, or a score for each class.
template <class Model>
void predict_numbers(const Level& level, const PredictCommand& command, const Model& model, Index features,
                     Index width) {
  constexpr bool has_shares = std::is_same_v<Model, LogisticModel> || std::is_same_v<Model, CnnModel>;
  const auto numbers_of = [&](const Level& on, const auto& data) {
    if constexpr (has_shares) {
      return probabilities(on, model, data);
    } else {
      return predict(on, model, data);
    }
  };
  const std::vector<std::string>& classes = model.schema.classes;
  const Index targets = classes.empty() ? width : 1;
  OutputRows rows;
  if (classes.empty() || command.shares) {
    const RowFile file = row_file(level, command, {.width = width, .shares = has_shares});
    const auto apply = [&](const auto& data) { return numbers_of(level, data); };
    const std::vector<double> numbers = predictions_of(level, command, model, features, targets, rows, apply);
    refuse_overflow(level, command, rows.holding, finite_rows(numbers, width));
    return write_numbers(level, file, rows, numbers);
  }
  const RowFile file = row_file(level, command, {.labels = width, .names = classes});
  const auto apply = [&](const auto& data) { return likeliest(level.local(), data, width, numbers_of); };
  const std::vector<std::int32_t> labels = predictions_of(level, command, model, features, targets, rows, apply);
  refuse_overflow(level, command, rows.holding, std::ssize(labels));
  write_labels(level, file, rows, labels);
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
      const RowFile file = row_file(level, command, {.width = model.k(), .shares = true});
      const auto share_out = [&](const auto& data) { return memberships(level, model, data); };
      const std::vector<double> shares = predictions_of(level, command, model, model.columns, 0, rows, share_out);
      return write_numbers(level, file, rows, shares);
    }
  }
  const RowFile file = row_file(level, command, {.labels = model.k()});
  const auto label = [&](const auto& data) { return predict(level, model, data); };
  const std::vector<std::int32_t> labels = predictions_of(level, command, model, model.columns, 0, rows, label);
  write_labels(level, file, rows, labels);
}

template <class Model>
void predict_factors(const Level& level, const PredictCommand& command, const Model& model) {
  OutputRows rows;
  const RowFile file = row_file(level, command, {.width = model.k()});
  const auto apply = [&](const auto& data) { return predict(level, model, data); };
  const std::vector<double> factors = predictions_of(level, command, model, model.columns, 0, rows, apply);
  write_numbers(level, file, rows, factors);
}

}  // namespace

void run(const Level& level, const PredictCommand& command) {
  check_paths(level, {command.out}, command.input, {command.model});
  const std::string kind = load_tensors(level, command.model).kind;
  const bool has_shares = kind == mixture_model_kind || kind == fuzzy_model_kind || kind == logistic_model_kind ||
                          kind == cnn_model_kind || kind == admm_model_kind;
  if (command.shares && !has_shares)
    detail::fail("--shares needs a model of logreg, admm, gmm, fcm or cnn, not a ", kind);
  if (kind == kmeans_model_kind) return predict_clusters(level, command, load_kmeans_model(level, command.model));
  if (kind == mixture_model_kind) return predict_clusters(level, command, load_mixture_model(level, command.model));
  if (kind == fuzzy_model_kind) return predict_clusters(level, command, load_fuzzy_model(level, command.model));
  if (kind == pca_model_kind) return predict_factors(level, command, load_pca_model(level, command.model));
  if (kind == nmf_model_kind) return predict_factors(level, command, load_nmf_model(level, command.model));
  if (kind == admm_model_kind) return predict_scores(level, command, load_admm_model(level, command.model));
  if (kind == logistic_model_kind) {
    const LogisticModel model = load_logistic_model(level, command.model);
    return predict_numbers(level, command, model, model.columns, model.classes());
  }
  if (kind == cnn_model_kind) {
    const CnnModel model = load_cnn_model(level, command.model);
    return predict_numbers(level, command, model, model.network.input().size(), model.network.classes());
  }
  if (kind == linear_model_kind) {
    const LinearModel model = load_linear_model(level, command.model);
    return predict_numbers(level, command, model, model.columns, model.targets());
  }
  detail::fail(command.model, ": it holds a ", detail::excerpt(kind), ", not a model that a job saves with --out");
}

}  // namespace metamr::cli
