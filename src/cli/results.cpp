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

/// Runs steps that must not hold each other up. All calls are collective.
class Steps {
 public:
  explicit Steps(const Level& level) : level_(level) {}

  /// Returns whether it succeeded.
  bool run(const std::function<void()>& step) {
    try {
      level_.together(step);
      return true;
    } catch (const RankError& error) {
      errors_.push_back(error);
      return false;
    }
  }

  bool have_failed() const { return !errors_.empty(); }

  /// Throws the first error, and prints the others.
  [[noreturn]] void fail() const {
    for (const RankError& error : std::span{errors_}.subspan(1)) notice(level_, detail::text("error: ", error.cause()));
    throw RankError{errors_.front()};
  }

 private:
  const Level& level_;
  std::vector<RankError> errors_;
};

/// Collective. Saves under a new name in the working or else the temporary folder. Returns that, or nothing.
std::string save_elsewhere(const Level& level, const SaveAt& save_at) {
  constexpr std::string_view extension = ".safetensors";
  std::error_code ignored;
  for (const fs::path& folder : {fs::current_path(ignored), fs::temp_directory_path(ignored)}) {
    std::string path = folder / detail::text("metamr-model-XXXXXX", extension);
    const int created = level.rank() == 0 ? ::mkstemps(path.data(), extension.size()) : -1;
    const auto save = [&] {
      if (level.rank() == 0 && ::close(created) != 0) detail::fail("cannot write in ", folder.string());
      save_despite_signals(level, [&] { save_at(path); });
    };
    if (Steps{level}.run(save)) return path;
    if (created >= 0) fs::remove(path, ignored);
  }
  return {};
}

}  // namespace

void save_and_report(const Level& level, const JobOptions& job, const JobFacts& facts, const Report& report,
                     const SaveAt& save_at, RoundLog& log, const Results& results) {
  if (ended_by_signal(level, job, report)) return log.close();
  Steps steps{level};
  std::string model = job.output.model;
  if (!model.empty() && !steps.run([&] { save_despite_signals(level, [&] { save_at(model); }); })) {
    model = save_elsewhere(level, save_at);
  }
  const bool is_unsaved = model.empty() && !job.output.model.empty();

  steps.run([&] { log.close(); });
  std::vector<const Results::File*> written;
  for (const Results::File& file : results.files) {
    if (!file.path.empty() && steps.run(file.write)) written.push_back(&file);
  }

  Summary summary;
  steps.run([&] {
    summarise_job(level, job, facts, report, summary);
    results.summarise(summary);
  });
  if (!job.output.test.empty()) steps.run([&] { results.test(summary); });
  if (!model.empty()) summary.say("model", model);
  for (const Results::File* file : written) summary.say(file->label, file->path);
  steps.run([&] { summary.print(level, job.output.json || is_unsaved); });

  if (!steps.have_failed()) return;
  if (is_unsaved) notice(level, "the model could not be saved anywhere; the fit is printed as JSON instead");
  if (!model.empty()) notice(level, "the model is saved in " + model + (model == job.output.model ? "" : " instead"));
  steps.fail();
}

}  // namespace metamr::cli
