// Two reduces in one pass over records that are never stored: the Collatz paths of the first million numbers.

#include <iostream>

#include "leaf.hpp"

using metamr::Index;

struct PathLength {
  METAMR_HD auto operator()(Index record) const {
    Index steps = 0;
    for (Index n = record + 1; n != 1; ++steps) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
    return metamr::Tuple{steps, metamr::Indexed{steps, record + 1}};
  }
};

int main() try {
  const metamr::MpiEnvironment mpi;
  const metamr::Ranks cluster{MPI_COMM_WORLD, Leaf{}};

  const metamr::MapReduceJob job{PathLength{}, metamr::Several{metamr::Sum<Index>{}, metamr::ArgMax<Index>{}}};
  const auto result = job.run(cluster, metamr::indices(cluster, 1000000));

  const auto [steps, start] = result[metamr::part<1>];
  if (cluster.rank() == 0) {
    std::cout << "the longest path takes " << steps << " steps from " << start << "; the mean is "
              << result[metamr::part<0>] / result.records() << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
