// Trains a small network on square images, on a GPU if there is one. Any C++ compiler builds it.
//
//   mpiexec -n 2 example_cnn images.csv

#include "metamr/jobs/cnn.hpp"

#include <iostream>

#include "metamr/jobs/device_choice.hpp"
#include "metamr/metamr.hpp"

int main(int argc, char** argv) try {
  if (argc != 2) throw metamr::Error{"give one file, whose last column is the class"};
  const metamr::MpiEnvironment mpi;
  const metamr::Ranks cluster{MPI_COMM_WORLD, metamr::choose_leaf()};

  const auto data = metamr::load<float>(cluster, argv[1], {.one_hot = true});
  const auto layers = metamr::parse_layers("conv 16 3 pad=same, relu, maxpool 2, dense");
  const metamr::CnnFit fit = metamr::fit_cnn(cluster, data, {.layers = layers, .rate = 0.02, .epochs = 20});

  const metamr::CnnScore score = metamr::score(cluster, fit.model, data);
  if (cluster.rank() == 0) std::cout << "accuracy " << score.accuracy << ", loss " << score.loss << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
