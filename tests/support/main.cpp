#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#endif

#include <mpi.h>

#include <cstdlib>
#include <iostream>
#include <optional>
#include <string_view>

#include "metamr/jobs/device_choice.hpp"
#include "metamr/mpi/environment.hpp"
#include "metamr/mpi/ranks.hpp"
#include "support/catch.hpp"
#include "support/cluster.hpp"

namespace {

constexpr int skipped = 77;

std::optional<metamr::Level> shared_cluster;

std::string_view level_name() {
  const char* name = std::getenv("METAMR_TEST_LEVEL");
  return name == nullptr ? "cpu" : name;
}

}  // namespace

metamr::Level test::leaf() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const bool on_gpu = level_name() == "cuda" || (level_name() == "mixed" && rank % 2 == 1);
  // Three threads even on a small machine, so that joining threads' results is always tested.
  return metamr::choose_leaf({.device = on_gpu ? metamr::Device::cuda : metamr::Device::cpu, .threads = 3});
}

const metamr::Level& test::cluster() {
  if (!shared_cluster) shared_cluster = metamr::Ranks{MPI_COMM_WORLD, leaf()};
  return *shared_cluster;
}

std::optional<std::filesystem::path> test::public_data(const std::string& name) {
  const char* folder = std::getenv("METAMR_TEST_DATA");
  auto path = std::filesystem::path{folder != nullptr ? folder : METAMR_SOURCE_DIR "/../shared/data"} / name;
  if (std::filesystem::exists(path)) return path;
  WARN("skipped, as there is no " << path);
  return std::nullopt;
}

int main(int argc, char** argv) try {
  const metamr::MpiEnvironment mpi;
  if (level_name() != "cpu" && metamr::survey_gpus().devices.empty()) {
    std::cout << "skipped: " << metamr::survey_gpus().why_none << '\n';
    return skipped;
  }
  const int failures = Catch::Session{}.run(argc, argv);
  shared_cluster.reset();
  return failures == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
