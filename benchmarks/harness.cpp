#include "harness.hpp"

#include <mpi.h>

#include <cstdlib>
#include <iostream>
#include <memory>
#include <vector>

#include "metamr/core/stopwatch.hpp"
#include "metamr/mpi/environment.hpp"

namespace bench {
namespace {

struct Silent : benchmark::BenchmarkReporter {
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& /*runs*/) override {}
};

}  // namespace

int threads() {
  const char* setting = std::getenv("BENCH_THREADS");
  return setting == nullptr ? 0 : std::stoi(setting);
}

void add(const std::string& name, double bytes, const std::function<double()>& sample, int repetitions) {
  const auto measure = [=, warm = std::make_shared<bool>(false)](benchmark::State& state) {
    if (!*warm) sample();
    *warm = true;
    for ([[maybe_unused]] auto iteration : state) {
      double seconds = sample();
      MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
      state.SetIterationTime(seconds);
      state.counters["GB/s"] = bytes / seconds / 1e9;
    }
  };
  benchmark::RegisterBenchmark(name.c_str(), measure)
      ->UseManualTime()
      ->Iterations(1)
      ->Repetitions(repetitions)
      ->ReportAggregatesOnly()
      ->Unit(benchmark::kMicrosecond);
}

void add_figure(const std::string& name, const std::function<double()>& figure) {
  // It takes the place of the time, as all lines of a CSV report must have the same counters.
  const auto measure = [=](benchmark::State& state) {
    for ([[maybe_unused]] auto iteration : state) state.SetIterationTime(figure());
    state.counters["GB/s"] = 0;
  };
  benchmark::RegisterBenchmark(name.c_str(), measure)->UseManualTime()->Iterations(1)->Unit(benchmark::kSecond);
}

double time_calls(const metamr::Level& level, int calls, const std::function<void()>& work) {
  level.fence();
  level.meet();
  const metamr::Stopwatch clock;
  for (int call = 0; call < calls; ++call) work();
  level.fence();
  return clock.seconds() / calls;
}

void expect(bool holds, const std::string& what) {
  if (!holds) throw metamr::Error{"a wrong result: " + what};
}

}  // namespace bench

int main(int argc, char** argv) {
  const metamr::MpiEnvironment mpi;
  try {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    benchmark::Initialize(&argc, argv);
    bench::add_benchmarks();
    bench::Silent silent;
    rank == 0 ? benchmark::RunSpecifiedBenchmarks() : benchmark::RunSpecifiedBenchmarks(&silent);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return MPI_Abort(MPI_COMM_WORLD, 1);
  }
}
