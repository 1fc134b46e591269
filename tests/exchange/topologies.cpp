#include <map>
#include <numeric>

#include "iterate/balance/host_share.hpp"
#include "mpi/library.hpp"
#include "mpi/placement.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

// The decisions that depend on a machine, for machines other than this one.

namespace test::topologies {
namespace {

using namespace metamr::detail;

/// For each rank, the GPU that it takes of those that it sees, and how many ranks are on it.
std::vector<std::pair<int, int>> gpus_taken(const std::vector<std::vector<int>>& seen) {
  std::vector<std::vector<GpuId>> choices;
  for (const std::vector<int>& gpus : seen) {
    choices.emplace_back();
    for (const int gpu : gpus) choices.back().push_back({7, static_cast<std::uint64_t>(gpu)});
  }
  std::vector<std::pair<int, int>> taken;
  for (int rank = 0; rank < std::ssize(seen); ++rank) {
    const GpuShare share = gpu_of(rank, choices);
    if (!seen[rank].empty()) taken.emplace_back(seen[rank].at(share.choice), share.ranks);
  }
  return taken;
}

TEST_CASE("ranks spread over the GPUs that they see, and know who shares theirs", "[once][cpu]") {
  using Taken = std::vector<std::pair<int, int>>;
  CHECK(gpus_taken({{0}, {1}, {2}}) == Taken{{0, 1}, {1, 1}, {2, 1}});
  CHECK(gpus_taken({{0}, {0}, {0}}) == Taken{{0, 3}, {0, 3}, {0, 3}});
  CHECK(gpus_taken({{0, 1}, {}, {0, 1}, {0, 1}}) == Taken{{0, 2}, {1, 1}, {0, 2}});
  CHECK(gpus_taken({{0, 1}, {2, 3}, {0, 1}, {2, 3}}) == Taken{{0, 1}, {2, 1}, {1, 1}, {3, 1}});
  CHECK(gpus_taken({{0, 1}, {0}}) == Taken{{1, 1}, {0, 1}});
}

std::vector<int> cores_from(int first, int count) {
  std::vector<int> cores(count);
  std::iota(cores.begin(), cores.end(), first);
  return cores;
}

TEST_CASE("cores and quotas are each divided once, among the ranks that share them", "[once][cpu]") {
  const std::vector<int> all = cores_from(0, 24);
  const std::vector<std::vector<int>> bound{cores_from(0, 8), cores_from(8, 8), cores_from(16, 8)};
  const std::vector<std::vector<CoreQuota>> none(3);
  CHECK(cores_of(1, {all, all, all}, none) == 8);
  CHECK(cores_of(1, bound, none) == 8);
  CHECK(cores_of(0, {all, bound[1], bound[2]}, none) == 16);
  CHECK(cores_of(2, {{0, 1}, {0, 1}, {0, 1}}, none) == 0);
  CHECK(cores_of(1, bound, {{{1, 6}}, {{1, 6}}, {{1, 6}}}) == 2);
  CHECK(cores_of(1, {all, all, all}, {{{1, 6}}, {{2, 6}}, {{3, 6}}}) == 6);
  CHECK(cores_of(1, bound, {{{9, 12}, {1, 6}}, {{9, 12}, {2, 6}}, {{9, 12}, {3, 6}}}) == 4);
}

TEST_CASE("quotas are found in nested control groups of both versions", "[once][cpu]") {
  const Scratch root;
  for (const char* folder :
       {"proc/self", "sys/fs/cgroup/job/step/task", "sys/fs/cgroup/cpu/job", "sys/fs/cgroup/cpu/set"}) {
    std::filesystem::create_directories(root / folder);
  }
  root.write("sys/fs/cgroup/job/cpu.max", "800000 100000\n");
  root.write("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/job/step/task/cpu.max", "150000 100000\n");
  for (const auto& [group, quota] : {std::pair{"", "-1"}, {"job/", "300000"}, {"set/", "100000"}}) {
    root.write(text("sys/fs/cgroup/cpu/", group, "cpu.cfs_quota_us"), quota);
    root.write(text("sys/fs/cgroup/cpu/", group, "cpu.cfs_period_us"), "100000");
  }
  const auto cores_under = [&](const char* groups) {
    root.write("proc/self/cgroup", groups);
    std::vector<int> cores;
    for (const CoreQuota& quota : core_quotas(root.path())) cores.push_back(quota.cores);
    return cores;
  };
  CHECK(cores_under("0::/job/step/task\n") == std::vector{8, 2});
  CHECK(cores_under("5:cpuset:/set\n4:cpu,cpuacct:/job/gone\n0::/\n") == std::vector{3});
  CHECK(cores_under("0::/\n").empty());
}

TEST_CASE("a node's memory is divided among its own ranks", "[once][cpu]") {
  const std::vector<HostMemory> ranks{
      {{1, 600}, {}}, {{1, 600}, {}}, {{2, 600}, {}}, {{3, 900}, {4, 200}}, {{3, 900}, {4, 200}}};
  CHECK(host_share(0, ranks) == 300);
  CHECK(host_share(2, ranks) == 600);
  CHECK(host_share(3, ranks) == 100);
}

struct Settings {
  std::map<std::string, const char*> values;

  const char* operator()(const char* name) const { return values.contains(name) ? values.at(name) : nullptr; }
};

TEST_CASE("each MPI is asked for CUDA in a way that it can answer", "[once][cpu]") {
  const auto asserts = []() -> int { throw std::logic_error{"the wrong query"}; };
  const auto yes = [] { return 1; };
  const auto supports = [](int kind, int* answer) { return *answer = kind == 0 ? 1 : 0, 0; };
  const auto errs = [](int /*kind*/, int* answer) { return *answer = 1; };
  const bool on = true;
  const bool off = false;
  CHECK(cuda_support({"MPICH Version: 3.4.3", supports, asserts}, Settings{}) == CudaSupport::present);
  CHECK(cuda_support({"MPICH Version: 3.4.3", errs, asserts}, Settings{}) == CudaSupport::none);
  CHECK(cuda_support({"MPICH Version: 3.3"}, Settings{}) == CudaSupport::none);
  const CudaQueries cray{"MPI VERSION : CRAY MPICH version 8.1.28", supports, asserts};
  CHECK(cuda_support(cray, Settings{}) == CudaSupport::none);
  CHECK(cuda_support(cray, Settings{{{"MPICH_GPU_SUPPORT_ENABLED", "1"}}}) == CudaSupport::present);
  CHECK(cuda_support({"Open MPI v4.1.4", nullptr, yes, &off}, Settings{}) == CudaSupport::none);
  CHECK(cuda_support({"Open MPI v4.1.4", nullptr, yes, &on}, Settings{}) == CudaSupport::built);
  CHECK(cuda_support({"Open MPI v5.0.7", nullptr, yes, &on}, Settings{}) == CudaSupport::present);
}

TEST_CASE("a world of one is a mistake only where a launcher has started several", "[once][cpu]") {
  const auto advice = [](const Settings& settings) { return launch_mistake("an MPI", settings).value_or("none"); };
  CHECK(advice({}) == "none");
  CHECK(advice({{{"SLURM_NTASKS", "8"}}}) == "none");  // a batch script's own command
  CHECK(advice({{{"SLURM_STEP_NUM_TASKS", "1"}}}) == "none");
  CHECK(advice({{{"SLURM_STEP_NUM_TASKS", "8"}, {"SLURM_PTY_PORT", "4000"}}}) == "none");
  CHECK(advice({{{"SLURM_STEP_NUM_TASKS", "8"}, {"OMPI_COMM_WORLD_SIZE", "1"}}}) == "none");
  CHECK_THAT(advice({{{"SLURM_STEP_NUM_TASKS", "8"}}}), contains("srun started 8 tasks"));
  CHECK_THAT(advice({{{"SLURM_STEP_NUM_TASKS", "8"}, {"PMI_SIZE", "8"}}}), contains("--mpi"));
  CHECK_THAT(advice({{{"OMPI_COMM_WORLD_SIZE", "2"}}}), contains("use the mpiexec of an MPI"));
}

}  // namespace
}  // namespace test::topologies
