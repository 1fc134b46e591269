#pragma once

#include "cli/output_check.hpp"
#include "cli/results.hpp"
#include "metamr/core/stopwatch.hpp"

// The frame of the commands that fit a model to targets.

namespace metamr::cli {

struct DataWanted {
  bool has_classes = false;
  bool takes_sparse = true;  ///< or else LIBSVM is read into dense rows
};

/// Collective. Checks the outputs, loads the input, and calls `train(a TrainingData, its JobFacts)`.
template <class Train>
void with_training_data(const Level& level, const JobOptions& job, DataWanted wanted, const Train& train) {
  check_outputs(level, job);
  const bool sparse = wanted.takes_sparse && is_sparse(level, job.input);
  with_dtype(level, job.input, [&]<class T>(T /*zero*/) {
    const Stopwatch loading;
    const auto use = [&](const auto& data) { train(data, facts_of(data.training, loading.seconds())); };
    sparse ? use(load_with_targets<T, SparseMatrixView<T>>(level, job, wanted.has_classes))
           : use(load_with_targets<T>(level, job, wanted.has_classes));
  });
}

}  // namespace metamr::cli
