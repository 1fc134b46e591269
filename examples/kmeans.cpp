// Clusters a file's rows with the shipped k-means, on a GPU if there is one. Any C++ compiler builds it.
//
//   mpiexec -n 2 example_kmeans points.csv 10

#include "metamr/jobs/kmeans.hpp"

#include <iostream>
#include <string>

#include "metamr/jobs/device_choice.hpp"
#include "metamr/metamr.hpp"

int main(int argc, char** argv) try {
  if (argc != 3) throw metamr::Error{"give a file and the number of clusters"};
  const metamr::MpiEnvironment mpi;
  const metamr::Ranks cluster{MPI_COMM_WORLD, metamr::choose_leaf()};

  const auto data = metamr::load<float>(cluster, argv[1], {.has_targets = false});
  const metamr::KMeansFit fit = metamr::fit_kmeans(cluster, data, {.k = std::stoi(argv[2]), .restarts = 3});

  if (cluster.rank() == 0) {
    std::cout << "sizes";
    for (const metamr::Index size : fit.sizes) std::cout << ' ' << size;
    std::cout << ", inertia " << fit.inertia << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
