// Gradient descent from a team map of two lines.
//
//   mpiexec -n 2 example_team_map train.csv

#include <iostream>

#include "leaf.hpp"

struct Gradient {
  METAMR_HD void operator()(auto& team, const auto& row, const auto& w) const {
    const auto error = team.sum(row.x * w) - row.y;
    team.emit(error * row.x);
  }
};

int main(int argc, char** argv) try {
  if (argc != 2) throw metamr::Error{"give one file, whose last column is the target"};
  const metamr::MpiEnvironment mpi;
  const metamr::Ranks cluster{MPI_COMM_WORLD, Leaf{}};

  const auto data = metamr::load<float>(cluster, argv[1]);
  const metamr::MapReduceJob job{Gradient{}, metamr::VectorSum<float>{data.columns()}};
  metamr::Buffer<float> w{cluster, data.columns()};
  const metamr::Report report = metamr::iterate(cluster, job, data, w, metamr::Descent{0.1}, {.rounds = 500});

  if (cluster.rank() == 0) {
    std::cout << "weights";
    for (const float weight : w.to_vector()) std::cout << ' ' << weight;
    std::cout << " after " << report.rounds << " rounds\n";
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
