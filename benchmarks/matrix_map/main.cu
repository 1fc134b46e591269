// Times the matrix maps, and checks them against f64. Exits with 1 if a check fails.

#include <cstdio>
#include <string>
#include <string_view>

#include "check/timing.cuh"
#include "check/trials.cuh"

namespace matrix_map {
namespace {

int failures = 0;

/// Prints each trial that fails, and at its end the worst one.
class Group {
 public:
  explicit Group(const char* name) : name_(name) {}
  ~Group() {
    std::printf("%-26s %3d trials, worst error %.2e: %s\n", name_, trials_, worst_error_, worst_trial_.c_str());
  }

  void add(const SampleSpec& spec, const char* what, const Trial& trial) {
    char text[160];
    std::snprintf(text, sizeof(text), "%s, %ld x %d, k %d, padding %d: scores %.1e, totals %.1e%s", what, spec.rows,
                  spec.d, spec.k, spec.padding, trial.score_error, trial.total_error,
                  trial.repeats ? "" : ", bits differ");
    ++trials_;
    if (trial.error() >= worst_error_) worst_error_ = trial.error(), worst_trial_ = text;
    if (trial.passed()) return;
    ++failures;
    std::printf("FAILED %s: %s\n", name_, text);
  }

  void add_products(const SampleSpec& spec) {
    add(spec, "dots", check_products<Score::dots>(spec));
    add(spec, "distances", check_products<Score::squared_distances>(spec));
  }

  void add_functors(const SampleSpec& spec) {
    check_functors(spec, [&](const char* what, const Trial& trial, const Round&) { add(spec, what, trial); });
  }

 private:
  const char* name_;
  int trials_ = 0;
  double worst_error_ = 0;
  std::string worst_trial_;
};

void time_shapes() {
  const double bandwidth = read_bandwidth();
  std::printf("read bandwidth %.0f GB/s\n%8s %4s %5s  %-17s %7s %10s %8s\n", bandwidth / 1e6, "rows", "d", "k",
              "functor", "ms", "bandwidth", "error");
  Group group("timed shapes");
  for (const SampleSpec spec : {SampleSpec{1 << 22, 32, 16},
                                {1 << 21, 100, 10},
                                {1 << 20, 100, 64},
                                {1 << 18, 784, 10},
                                {1 << 21, 101, 10},
                                {1 << 20, 128, 256},
                                {1 << 18, 512, 2048}}) {
    check_functors(spec, [&](const char* what, const Trial& trial, const Round& round) {
      const double ms = median_ms(round),
                   share = static_cast<double>(spec.rows * spec.d) * sizeof(float) / ms / bandwidth;
      std::printf("%8ld %4d %5d  %-17s %7.3f %9.0f%% %8.0e\n", spec.rows, spec.d, spec.k, what, ms, 100 * share,
                  trial.total_error);
      group.add(spec, what, trial);
    });
  }
}

void check_sizes() {
  Group functors("functors at each size"), products("products at each size");
  for (const int k : {1, 2, 7, 16, 17, 100, 1000}) {
    for (const int d : {1, 3, 32, 33, 100, 784, 5000}) {
      for (const int rows : {0, 1}) products.add_products({rows, d, k});
      for (const int padding : {0, 1, 4}) products.add_products({1001, d, k, Values::normal, padding});
      functors.add_functors({1001, d, k});
    }
  }
}

void check_values() {
  const std::pair<const char*, Values> kinds[] = {
      {"positive values", Values::positive}, {"columns from 1e-6 to 1e6", Values::scaled_columns},
      {"1e4 added", Values::shifted},        {"mostly zeros", Values::sparse},
      {"constant values", Values::constant}, {"weights from 1e-30 to 1", Values::tiny_weights}};
  for (const auto& [name, values] : kinds) {
    Group group(name);
    for (const auto& [d, k] : {std::pair{32, 16}, {112, 16}, {112, 64}, {784, 16}, {128, 256}, {900, 130}})
      group.add_products({40001, d, k, values});
  }
}

/// Enough rows that totals are saved more than once, with a last tile that is not whole.
void check_long_runs() {
  Group group("long runs");
  group.add_functors({9000001, 31, 3, Values::positive, 1});
  group.add_functors({2500001, 100, 3, Values::positive});
  group.add_functors({2500001, 99, 17, Values::positive, 1});
  group.add_functors({300001, 783, 3, Values::positive, 1});
  group.add_functors({600001, 127, 65, Values::positive, 1});
  group.add_functors({300001, 2001, 17, Values::positive});
}

void check_refusals() {
  const Sample sample({1001, 3, 2}, Score::dots);
  for (const float value : {1e20F, INFINITY, NAN}) {
    check(cudaMemcpy(sample.x.data() + 7, &value, sizeof(value), cudaMemcpyHostToDevice));
    try {
      scale_columns(sample.problem);
      std::printf("FAILED to refuse a value of %g\n", value);
      ++failures;
    } catch (const std::domain_error& error) {
      std::printf("a value of %g is refused: %s\n", value, error.what());
    }
  }
}

}  // namespace
}  // namespace matrix_map

int main(int argc, char** argv) try {
  using namespace matrix_map;
  const std::string_view only = argc > 1 ? argv[1] : "";
  if (argc > 2 || (argc == 2 && only != "time" && only != "check"))
    throw std::invalid_argument("the one argument is time or check");
  cudaDeviceProp device{};
  check(cudaGetDeviceProperties(&device, 0));
  std::printf("%s\n", device.name);
  if (only != "check") time_shapes();
  if (only != "time") {
    check_sizes();
    check_values();
    check_long_runs();
    check_refusals();
  }
  std::printf("%d failed\n", failures);
  return failures == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "matrix_map: %s\n", error.what());
  return 2;
}
