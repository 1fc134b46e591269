#include <cstdlib>
#include <metamr/jobs/device_choice.hpp>

#include "programs.hpp"

namespace {

constexpr int skipped = 77;

std::filesystem::path enter_new_folder(const metamr::Level& cluster) {
  std::string folder = std::filesystem::temp_directory_path() / "metamr-release-XXXXXX";
  cluster.together([&] {
    if (cluster.rank() == 0 && mkdtemp(folder.data()) == nullptr) throw metamr::Error{"cannot make " + folder};
  });
  metamr::broadcast(cluster, folder);
  std::filesystem::current_path(folder);
  return folder;
}

}  // namespace

int main() try {
  const metamr::MpiEnvironment mpi;
  const char* level = std::getenv("METAMR_TEST_LEVEL");
  const bool on_gpu = level != nullptr && std::string{level} == "cuda";
  if (on_gpu && metamr::survey_gpus().devices.empty()) {
    std::cout << "skipped: " << metamr::survey_gpus().why_none << '\n';
    return skipped;
  }

  const metamr::Device device = on_gpu ? metamr::Device::cuda : metamr::Device::cpu;
  const metamr::Ranks cluster{MPI_COMM_WORLD, metamr::choose_leaf({.device = device, .threads = 2})};
  const std::filesystem::path folder = enter_new_folder(cluster);
  release::run_shipped_jobs(cluster);
  if (!on_gpu) {  // a program's own functors would need nvcc
    const metamr::Ranks cpus{MPI_COMM_WORLD, metamr::Cpu{{.threads = 2}}};
    release::run_own_jobs(cpus);
    release::run_own_loops(cpus);
  }
  cluster.together([&] { std::filesystem::current_path(folder.parent_path()); });
  if (cluster.rank() == 0) std::filesystem::remove_all(folder);
  return release::failures == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
