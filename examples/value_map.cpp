// A value map over records that are never stored: the longest Collatz path among the first million numbers.

#include <iostream>

#include "leaf.hpp"

struct PathLength {
  METAMR_HD int operator()(metamr::Index record) const {
    int steps = 0;
    for (metamr::Index n = record + 1; n != 1; ++steps) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
    return steps;
  }
};

int main() try {
  const metamr::MpiEnvironment mpi;
  const metamr::Ranks cluster{MPI_COMM_WORLD, Leaf{}};

  const metamr::MapReduceJob job{PathLength{}, metamr::Max<int>{}};
  const int longest = job.run(cluster, metamr::indices(cluster, 1'000'000)).value();

  if (cluster.rank() == 0) std::cout << "the longest path takes " << longest << " steps\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
