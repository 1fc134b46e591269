// What each rank sends in a round, a load, a shuffle and predict's output, with the same share of work at any count of
// ranks. It runs on a real MPI, or on SimGrid's, where the times are simulated and all ranks share this file's globals.
//
//   bench_rank_counts FILE     FILE is a path for the data; prints NAME,FIGURE

#include <mpi.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>

#include "metamr/core/allreduce.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/key_table.hpp"
#include "metamr/core/triggered_allreduce.hpp"
#include "metamr/cpu/cpu.hpp"
#include "metamr/data/load.hpp"
#include "metamr/mpi/environment.hpp"
#include "metamr/mpi/ranks.hpp"

using namespace metamr;

namespace {

constexpr int most_ranks = 4096;
constexpr Index rows_per_rank = 64;

std::array<std::atomic<Index>, most_ranks> messages_sent;

std::atomic<Index>& own_messages() {
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return messages_sent.at(rank);
}

/// Collective. `work` does so many `repeats`, and the figures are for one.
void measure(const Level& cluster, const char* name, const std::function<void()>& work, int repeats = 1) {
  cluster.meet();
  const Index messages_before = own_messages();
  const Index bytes_before = cluster.traffic().bytes_sent;
  const double start = MPI_Wtime();
  work();
  const std::array own{1e6 * (MPI_Wtime() - start), static_cast<double>(own_messages() - messages_before),
                       static_cast<double>(cluster.traffic().bytes_sent - bytes_before)};
  std::array<double, 3> most{};
  std::array<double, 3> sum{};
  MPI_Reduce(own.data(), most.data(), 3, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
  MPI_Reduce(own.data(), sum.data(), 3, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  if (cluster.rank() != 0) return;
  if (sum[1] == 0 && cluster.ranks() > 1) detail::fail("the library's messages are not counted");
  const auto print = [&](const char* figure, double value) {
    std::cout << cluster.ranks() << '/' << name << '/' << figure << ',' << value / repeats << '\n';
  };
  print("microseconds", most[0]);
  print("mean_messages", sum[1] / cluster.ranks());
  print("most_messages", most[1]);
  print("mean_bytes", sum[2] / cluster.ranks());
  print("most_bytes", most[2]);
}

void measure_round(const Level& cluster, const char* name, Index size) {
  Allreduce<double> allreduce{cluster, size, {.route = Route::dense}};
  std::vector<double> table(size, 1);
  measure(cluster, name, [&] { allreduce.sum({table.data(), size}); });
  if (table.back() != cluster.ranks()) detail::fail("a round's sum is wrong");
}

/// A column that is left out pads a rank's rows to a MiB, so that each rank has a piece of the file to index.
void measure_load(const Level& cluster, const std::string& path) {
  constexpr int classes = 7;
  if (cluster.rank() == 0) {
    const std::string padding((Index{1} << 20) / rows_per_rank - 16, 'x');
    std::ofstream file{path};
    file << "number,padding,class\n";
    for (Index row = 0; row < rows_per_rank * cluster.ranks(); ++row) {
      file << row << ',' << padding << ',' << row % classes << '\n';
    }
  }
  measure(cluster, "load", [&] {
    const auto data = load<float>(cluster, path, {.ignore = {"padding"}, .class_numbers = true});
    const Holding held = data.holding();
    const bool has_own_rows = held.count == rows_per_rank && held.first == rows_per_rank * cluster.rank() &&
                              data.records(cluster).x[0][0] == static_cast<float>(held.first);
    if (!has_own_rows || data.schema().classes.size() != classes) detail::fail("a load's rows are wrong");
  });
  if (cluster.rank() == 0) std::filesystem::remove(path);
}

void measure_shuffle(const Level& cluster) {
  std::vector<Key> keys(rows_per_rank);
  std::ranges::generate(keys, [key = rows_per_rank * cluster.rank()]() mutable { return key++; });
  std::vector<std::byte> values(rows_per_rank * sizeof(double));
  measure(cluster, "shuffle", [&] { detail::shuffle(cluster, keys, values, sizeof(double)); });
  const auto owned = std::ranges::count(keys, cluster.rank(), [&](Key key) { return owner_of(key, cluster.ranks()); });
  if (cluster.meet({.records = owned}).records != rows_per_rank * cluster.ranks()) detail::fail("a shuffle lost keys");
}

void measure_output(const Level& cluster) {
  const std::string lines(rows_per_rank * 128, 'x');
  Index written = 0;
  measure(cluster, "predict",
          [&] { gather_in_order(cluster, lines, [&](std::string_view piece) { written += std::ssize(piece); }); });
  if (cluster.rank() == 0 && written != cluster.ranks() * std::ssize(lines)) detail::fail("output is missing");
}

void measure_async(const Level& cluster) {
  constexpr int count = 20;
  const double one = 1;
  const auto work = [&] {
    TriggeredAllreduce<double> rounds{cluster, 1, {.max_delay = 0}, {.route = Route::dense}};
    for (int round = 0; round < count; ++round) {
      rounds.contribute({&one, 1});
      if (rounds.next()->values[0] != cluster.ranks()) detail::fail("a triggered sum is wrong");
    }
  };
  measure(cluster, "async_round", work, count);
}

}  // namespace

// MPI's profiling interface. These are the calls by which the library sends.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm ranks, MPI_Request* request) {
  ++own_messages();
  return PMPI_Isend(data, count, type, to, tag, ranks, request);
}

int MPI_Issend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm ranks, MPI_Request* request) {
  ++own_messages();
  return PMPI_Issend(data, count, type, to, tag, ranks, request);
}

int MPI_Sendrecv(const void* out, int out_count, MPI_Datatype out_type, int to, int out_tag, void* in, int in_count,
                 MPI_Datatype in_type, int from, int in_tag, MPI_Comm ranks, MPI_Status* status) {
  if (to != MPI_PROC_NULL) ++own_messages();
  return PMPI_Sendrecv(out, out_count, out_type, to, out_tag, in, in_count, in_type, from, in_tag, ranks, status);
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

int main(int argc, char** argv) try {
  if (argc != 2) detail::fail("give a path for the data");
  const MpiEnvironment mpi;
  const Ranks cluster{MPI_COMM_WORLD, Cpu{{.threads = 1}}};
  measure_round(cluster, "round_1KiB", 128);
  measure_round(cluster, "round_128KiB", 16384);
  measure_load(cluster, argv[1]);
  measure_shuffle(cluster);
  measure_output(cluster);
  int threading = 0;
  MPI_Query_thread(&threading);
  if (threading == MPI_THREAD_MULTIPLE) measure_async(cluster);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
