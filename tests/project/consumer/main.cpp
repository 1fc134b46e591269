// Run on two ranks. Also shows that mpiexec belongs to the MPI library: another's would start two worlds of one.

#include <exception>
#include <iostream>

#include <metamr/jobs/device_choice.hpp>
#include <metamr/metamr.hpp>

int main() try {
  const metamr::MpiEnvironment mpi;
  const metamr::Ranks cluster{MPI_COMM_WORLD, metamr::Cpu{}};
  const metamr::MapReduceJob job{metamr::Identity{}, metamr::Sum<metamr::Index>{}};
  const auto sum = job.run(cluster, metamr::indices(cluster, 101)).value();
  // Surveying links the CUDA part of an installation that has one.
  std::cout << "sum " << sum << " on " << cluster.ranks() << " ranks, " << metamr::survey_gpus().devices.size()
            << " GPUs\n";
  return sum == 5050 && cluster.ranks() == 2 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
