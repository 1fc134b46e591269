#pragma once

#include <exception>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/options.hpp"
#include "metamr/data/output_file.hpp"

namespace metamr::cli {

/// Whether a file that starts with these bytes is a log of rounds.
bool starts_log(std::string_view start);

/// The --log file, if one was asked for. A run that resumes, or has lost ranks, keeps the lines of the rounds that it
/// goes on from.
class RoundLog {
 public:
  /// Collective. It comes before the fit, which changes the checkpoint.
  RoundLog(const Level& level, const JobOptions& job);

  /// The job's loop options, with a callback that writes to this log while it lives. A write that fails ends the log,
  /// and not the fit.
  LoopOptions loop();

  /// Collective. Throws if any write has failed.
  void close();

 private:
  void keep_lines(const std::string& checkpoint, const std::map<std::string, Index>& held_rounds);
  OutputFile& file();
  void write(const RoundEnd& round);
  std::string header() const;
  std::string saved_lines(const std::vector<Index>& rounds) const;
  void rewrite(const std::string& lines) const;

  Level level_;
  LoopOptions loop_;
  std::string path_;  ///< empty on a rank that writes no log
  std::string checkpoint_;
  char delimiter_;
  bool has_intervals_;
  std::string kept_;  ///< the lines of earlier runs
  std::optional<OutputFile> file_;
  std::exception_ptr failure_;
};

}  // namespace metamr::cli
