#include "cli/input.hpp"

#include <cctype>
#include <map>

#include "cli/console.hpp"
#include "cli/number_text.hpp"
#include "cli/options.hpp"
#include "cli/summary.hpp"

namespace metamr::cli {
namespace {

/// Gives notice of the first two classes that differ only in case or in a closing full stop.
void tell_of_twin_classes(const Level& level, const std::vector<std::string>& classes) {
  std::map<std::string, std::string> seen;
  for (const std::string& name : classes) {
    std::string plain = name.substr(0, name.find_last_not_of('.') + 1);
    for (char& c : plain) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    const auto [twin, is_new] = seen.emplace(plain, name);
    if (is_new) continue;
    return notice(
        level, detail::text("'", twin->second, "' and '", name, "' are two classes; spell them alike if they are one"));
  }
}

}  // namespace

LoadOptions load_options(const InputOptions& input) {
  LoadOptions options{.targets = {input.targets.begin(), input.targets.end()},
                      .labels = input.labels,
                      .ignore = {input.ignore.begin(), input.ignore.end()},
                      .header = input.header};
  if (input.weights) options.weights = *input.weights;
  return options;
}

LoadOptions without_targets(LoadOptions options) {
  options.ignore.insert(options.ignore.end(), options.targets.begin(), options.targets.end());
  options.targets.clear();
  options.has_targets = false;
  return options;
}

LoadOptions test_options(const JobOptions& job, const Schema& training) {
  return {.labels = job.output.test_labels, .like = training, .header = job.input.header};
}

template <class T>
TrainingData<T> load_with_targets(const Level& level, const JobOptions& job, bool one_hot) {
  LoadOptions reading = load_options(job.input);
  reading.one_hot = one_hot;
  TrainingData<T> data{load<T>(level, job.input.file, reading)};
  if (!job.output.test.empty()) data.test = load<T>(level, job.output.test, test_options(job, data.training.schema()));
  if (data.test && data.test->targets() != data.training.targets()) {
    detail::fail(job.output.test, " has ", counted(data.test->targets(), "target"), ", but ", job.input.file, " has ",
                 data.training.targets(), "; give both the same");
  }
  tell_of_twin_classes(level, data.training.schema().classes);
  return data;
}

template TrainingData<float> load_with_targets(const Level&, const JobOptions&, bool);
template TrainingData<double> load_with_targets(const Level&, const JobOptions&, bool);

}  // namespace metamr::cli
