#pragma once

#include "cli/job.hpp"
#include "metamr/core/stopwatch.hpp"

// The frame of the commands that fit a model to targets.

namespace metamr::cli {

struct DataWanted {
  bool one_hot = false;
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
    sparse ? use(load_with_targets<T, SparseMatrixView<T>>(level, job, wanted.one_hot))
           : use(load_with_targets<T>(level, job, wanted.one_hot));
  });
}

/// Collective. Closes the log. Unless a signal ended the fit, saves its model and prints the summary, to which
/// `summarise(summary)` adds the job's own part.
template <class Fit, class Summarise>
void save_and_report(const Level& level, const JobOptions& job, const JobFacts& facts, const Fit& fit, RoundLog& log,
                     const Summarise& summarise) {
  if (ended_by_signal(level, job, fit.report)) return log.close();
  if (!job.output.model.empty()) save(level, fit.model, job.output.model);
  log.close();

  Summary summary;
  summarise_job(level, job, facts, fit.report, summary);
  summarise(summary);
  if (!job.output.model.empty()) summary.say("model", job.output.model);
  summary.print(level, job.output.json);
}

}  // namespace metamr::cli
