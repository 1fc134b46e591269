#include "cli/input.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <memory>
#include <set>

#include "cli/console.hpp"

namespace metamr::cli {
namespace {

Partition partition_of(const Level& level, const InputOptions& input) {
  if (!input.speeds.empty()) return {.speed = input.speeds[level.rank()]};
  if (input.split == Split::speed) return {.speed = measure_speed(level)};
  return {.kind = input.split == Split::block ? Partition::Kind::block : Partition::Kind::round_robin};
}

}  // namespace

std::vector<std::string> input_paths(const InputOptions& input, std::vector<std::string> others) {
  others.insert(others.end(), input.files.begin(), input.files.end());
  std::vector<std::string> paths;
  for (const std::string& path : others) {
    try {
      for (const std::filesystem::path& part : Files{path}.parts()) paths.push_back(part);
    } catch (const Error&) {  // reported when it is read
      paths.push_back(path);
    }
  }
  return paths;
}

std::function<void()> time_limit_of_loading(Stopwatch clock, double seconds) {
  constexpr double grace_seconds = 0.5;
  if (std::isinf(seconds)) return {};
  return [clock, seconds, first_call = std::make_shared<std::atomic<double>>(HUGE_VAL)] {
    const double now = clock.seconds();
    if (now < *first_call) *first_call = now;
    if (now < std::max(seconds, first_call->load()) + grace_seconds) return;
    detail::fail("the time limit of ", seconds,
                 " s ran out while the data was loading, so nothing was fitted or saved; ",
                 "raise --max-seconds, or use more ranks");
  };
}

LoadOptions load_options(const Level& level, const InputOptions& input) {
  LoadOptions options{.targets = {input.targets.begin(), input.targets.end()},
                      .labels = input.labels,
                      .ignore = {input.ignore.begin(), input.ignore.end()},
                      .header = input.header,
                      .text = input.text,
                      .partition = partition_of(level, input),
                      .map = input.map,
                      .as_classes = input.as_classes,
                      .on_progress = input.on_progress};
  options.on_notice = [level, told = std::make_shared<std::set<std::string>>()](const std::string& message) {
    if (told->insert(message).second) notice(level, message);
  };
  if (input.weights) options.weights = *input.weights;
  return options;
}

LoadOptions without_targets(LoadOptions options) {
  options.ignore.insert(options.ignore.end(), options.targets.begin(), options.targets.end());
  options.targets.clear();
  options.has_targets = false;
  return options;
}

LoadOptions test_options(const LoadOptions& reading, const Schema& training) {
  return {.like = training,
          .header = reading.header,
          .text = reading.text,
          .partition = reading.partition,
          .on_notice = reading.on_notice,
          .on_progress = reading.on_progress};
}

}  // namespace metamr::cli
