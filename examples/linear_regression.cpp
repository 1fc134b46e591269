// Fits the shipped linear regression to a file, on a GPU if there is one. Any C++ compiler builds it.
//
//   mpiexec -n 2 example_linear_regression train.csv

#include "metamr/jobs/linear_regression.hpp"

#include <iostream>

#include "metamr/jobs/device_choice.hpp"
#include "metamr/metamr.hpp"

int main(int argc, char** argv) try {
  if (argc != 2) throw metamr::Error{"give one file, whose last column is the target"};
  const metamr::MpiEnvironment mpi;
  const metamr::Ranks cluster{MPI_COMM_WORLD, metamr::choose_leaf()};

  const auto data = metamr::load<double>(cluster, argv[1]);
  const metamr::LinearFit fit = metamr::fit_linear(cluster, data, {.solver = metamr::LinearSolver::direct});

  if (cluster.rank() == 0) {
    std::cout << "weights";
    for (const double w : fit.model.coefficients) std::cout << ' ' << w;
    std::cout << ", intercept " << fit.model.intercept[0] << ", R2 " << fit.r2 << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
