#include "cli/results.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <span>
#include <string_view>

#include "cli/console.hpp"
#include "cli/signal_watch.hpp"

namespace metamr::cli {
namespace {

namespace fs = std::filesystem;
using SaveAt = std::function<void(const std::string&)>;

/// Collective. Saves under a new name in the working or else the temporary folder. Returns that, or nothing.
std::string save_elsewhere(const Level& level, const SaveAt& save_at) {
  constexpr std::string_view extension = ".safetensors";
  std::error_code ignored;
  for (const fs::path& folder : {fs::current_path(ignored), fs::temp_directory_path(ignored)}) {
    std::string path = folder / detail::text("metamr-model-XXXXXX", extension);
    const int created = level.rank() == 0 ? ::mkstemps(path.data(), extension.size()) : -1;
    try {
      level.together([&] {
        if (level.rank() == 0 && ::close(created) != 0) detail::fail("cannot write in ", folder.string());
        save_despite_signals(level, [&] { save_at(path); });
      });
      return path;
    } catch (const RankError&) {
      if (created >= 0) fs::remove(path, ignored);
    }
  }
  return {};
}

}  // namespace

void save_and_report(const Level& level, const JobOptions& job, const JobFacts& facts, const Report& report,
                     const SaveAt& save_at, RoundLog& log, const Results& results) {
  if (ended_by_signal(level, job, report)) return log.close();
  std::vector<RankError> errors;
  const auto attempt = [&](const std::function<void()>& step) {
    try {
      level.together(step);
      return true;
    } catch (const RankError& error) {
      if (rank_was_lost()) throw;
      errors.push_back(error);
      return false;
    }
  };

  std::string model = job.output.model;
  if (!model.empty() && !attempt([&] { save_despite_signals(level, [&] { save_at(model); }); })) {
    model = save_elsewhere(level, save_at);
  }
  const bool is_unsaved = model.empty() && !job.output.model.empty();

  attempt([&] { log.close(); });
  std::vector<const Results::File*> written;
  for (const Results::File& file : results.files) {
    if (!file.path.empty() && attempt(file.write)) written.push_back(&file);
  }

  Summary summary;
  attempt([&] {
    summarise_job(level, job, facts, report, summary);
    results.summarise(summary);
  });
  if (!job.output.test.empty()) attempt([&] { results.test(summary); });
  if (!model.empty()) summary.say("model", model);
  for (const Results::File* file : written) summary.say(file->label, file->path);
  const bool is_printed = attempt([&] {
    if (job.losses.reached < Milestone::summary_printed) summary.print(level, job.output.json || is_unsaved);
    if (level.rank() == 0) note_milestone(Milestone::summary_printed);
  });
  if (is_printed) note_milestone(Milestone::summary_printed);

  if (errors.empty()) return;
  if (is_unsaved) notice(level, "the model could not be saved anywhere; the fit is printed as JSON instead");
  if (!model.empty()) notice(level, "the model is saved in " + model + (model == job.output.model ? "" : " instead"));
  for (const RankError& error : std::span{errors}.subspan(1)) notice(level, detail::text("error: ", error.cause()));
  throw RankError{errors.front()};
}

}  // namespace metamr::cli
