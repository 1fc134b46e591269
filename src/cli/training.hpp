#pragma once

#include <cmath>
#include <concepts>
#include <map>
#include <memory>

#include "cli/console.hpp"
#include "cli/output_check.hpp"
#include "cli/results.hpp"
#include "metamr/core/stopwatch.hpp"
#include "metamr/detail/files/excerpt.hpp"
#include "metamr/detail/files/unicode.hpp"

// Loading the data of the commands that fit a model to targets.

namespace metamr::cli {

/// `Matrix` is SparseMatrixView<T> for sparse rows.
template <class T, class Matrix = MatrixView<const T>>
struct TrainingData {
  Dataset<T, Matrix> training;
  std::optional<Dataset<T, Matrix>> test{};
  double known_share = 1;  ///< of the test rows, whose label is a class of the training data

  /// From the score of the test data, which leaves out the other rows: those count as wrong.
  double test_accuracy(double scored) const { return scored * known_share; }

  /// They have no loss, so there may be none.
  double test_loss(double scored) const { return known_share > 0 ? scored : NAN; }
};

/// Gives notice of the first two classes that differ only in case, accents, width or a closing full stop.
inline void tell_of_twin_classes(const Level& level, const std::vector<std::string>& classes) {
  std::map<std::string, std::string> seen;
  for (const std::string& name : classes) {
    const std::string plain = detail::plain_spelling(name.substr(0, name.find_last_not_of('.') + 1));
    const auto [twin, is_new] = seen.emplace(plain, name);
    if (is_new) continue;
    return notice(
        level, detail::text("'", twin->second, "' and '", name, "' are two classes; spell them alike if they are one"));
  }
}

inline void tell_of_unknown_labels(const Level& level, const std::string& file, const UnknownLabels& unknown,
                                   Index rows) {
  std::vector<std::string> labels;
  labels.reserve(unknown.labels.size());
  for (const std::string& label : unknown.labels) labels.push_back(detail::excerpt(label));
  notice(level,
         detail::text(file, ": a label that the training data lacks is on ", unknown.rows, " of ", counted(rows, "row"),
                      " (", listed(labels), "); such a row counts as wrong, and is left out of the test loss"));
}

template <class T, class Matrix>
Dataset<T, Matrix> without_weights(const Level& level, const Dataset<T, Matrix>& data) {
  Rows<T, Matrix> rows = data.records(level);
  rows.weights = nullptr;
  return {level, rows, std::make_shared<Dataset<T, Matrix>>(data), data.schema()};
}

template <class T, class Matrix>
Dataset<T, Matrix> load_as(const Level& level, const Files& files, const LoadOptions& options) {
  if constexpr (std::is_same_v<Matrix, SparseMatrixView<T>>) {
    return load_sparse<T>(level, files, options);
  } else {
    return load<T>(level, files, options);
  }
}

/// Collective. Reads the test data too, so that a fault in it costs no fit.
template <class T, class Matrix>
TrainingData<T, Matrix> load_with_targets(const Level& level, const JobOptions& job, bool has_classes) {
  LoadOptions reading = load_options(level, job.input);
  reading.class_numbers = has_classes;
  TrainingData<T, Matrix> data{load_as<T, Matrix>(level, job.input.files, reading)};
  const Schema& schema = data.training.schema();
  tell_of_twin_classes(level, schema.classes);
  if (job.output.test.empty()) return data;

  UnknownLabels unknown;
  LoadOptions testing = test_options(reading, schema);
  testing.labels = job.output.test_labels;
  testing.unknown_labels = &unknown;
  data.test = load_as<T, Matrix>(level, job.output.test, testing);
  if (data.test->targets() != data.training.targets()) {
    detail::fail(job.output.test, " has ", counted(data.test->targets(), "target"), ", but ", job.input.name(), " has ",
                 data.training.targets(), "; give both the same");
  }
  const Index rows = data.test->rows();
  if (unknown.rows > 0) tell_of_unknown_labels(level, job.output.test, unknown, rows);
  if (unknown.rows == rows) data.test = without_weights(level, *data.test);  // no score takes a total weight of 0
  data.known_share = static_cast<double>(rows - unknown.rows) / static_cast<double>(rows);
  return data;
}

struct DataWanted {
  bool has_classes = false;
  bool takes_sparse = true;  ///< or else LIBSVM is read into dense rows
};

/// Collective. Checks the outputs, loads the input, and calls `train(a TrainingData, its JobFacts)`.
template <class Train>
void with_training_data(const Level& level, const JobOptions& job, DataWanted wanted, const Train& train) {
  check_outputs(level, job);
  const bool sparse = wanted.takes_sparse && is_sparse(level, job.input.files, job.input.survey_options());
  with_dtype(level, job.input, [&]<class T>(T /*zero*/) {
    const Stopwatch loading;
    const auto use = [&](const auto& data) { train(data, facts_of(data.training, loading.seconds())); };
    if constexpr (std::invocable<const Train&, const TrainingData<T, SparseMatrixView<T>>&, JobFacts>) {
      if (sparse) return use(load_with_targets<T, SparseMatrixView<T>>(level, job, wanted.has_classes));
    }
    use(load_with_targets<T, MatrixView<const T>>(level, job, wanted.has_classes));
  });
}

}  // namespace metamr::cli
