#pragma once

#include <optional>
#include <string>
#include <type_traits>

#include "cli/options.hpp"
#include "cli/recovery.hpp"
#include "cli/summary.hpp"
#include "metamr/data/output_file.hpp"

// The steps that all jobs share.

namespace metamr::cli {

/// Collective.
void check_outputs(const Level& level, const JobOptions& job);

/// The --log file, if one was asked for.
class RoundLog {
 public:
  /// Collective.
  RoundLog(const Level& level, const JobOptions& job);

  /// The job's loop options, with a callback that writes to this log while it lives.
  LoopOptions loop();

  /// Collective.
  void close();

 private:
  OutputFile& file();

  Level level_;
  LoopOptions loop_;
  std::string path_;  ///< empty on a rank that writes no log
  std::optional<OutputFile> file_;
};

struct JobFacts {
  Index rows = 0;
  Index columns = 0;
  Dtype dtype = Dtype::f64;
  double load_seconds = 0;
  bool rounds_are_planned = false;  ///< so the round limit is the usual end
};

template <class T, class Matrix>
JobFacts facts_of(const Dataset<T, Matrix>& data, double load_seconds) {
  return {data.rows(), data.columns(), std::is_same_v<T, float> ? Dtype::f32 : Dtype::f64, load_seconds};
}

/// Collective. Adds what every job reports, and gives notice of a loop that stopped at a limit.
void summarise_job(const Level& level, const JobOptions& job, const JobFacts& facts, const Report& report,
                   Summary& summary);

}  // namespace metamr::cli
