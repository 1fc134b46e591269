#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <string>

#include "metamr/core/level.hpp"

namespace bench {

using metamr::Index;

/// Each benchmark program defines this, and calls `add` from it.
void add_benchmarks();

/// The threads for each rank: BENCH_THREADS, or 0 for the library's default.
int threads();

/// Registers a measurement that is reported as the median of `repetitions`, after one more as a warm-up.
/// `sample` runs on all ranks and returns seconds; the slowest rank counts. It throws if its result is wrong.
/// `bytes` is what one sample must read or exchange.
void add(const std::string& name, double bytes, const std::function<double()>& sample, int repetitions = 9);

/// Registers a figure that is no time, and is taken once.
void add_figure(const std::string& name, const std::function<double()>& figure);

/// The seconds for one of `calls` calls of `work`, started on all ranks together.
double time_calls(const metamr::Level& level, int calls, const std::function<void()>& work);

void expect(bool holds, const std::string& what);

}  // namespace bench
