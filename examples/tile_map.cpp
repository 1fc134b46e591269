// A tile map is host code with the level at hand. This one runs a whole loop on each block of records:
// it finds each block's mean by descent, and the outer job keeps the range of those means.

#include <iostream>

#include "leaf.hpp"

using metamr::Index;

struct Pull {
  METAMR_HD auto operator()(Index record, metamr::View<const double> centre) const {
    return centre - static_cast<double>(record);
  }
};

struct MeanOfTile {
  void operator()(const auto& tile) const {
    const metamr::MapReduceJob inner{Pull{}, metamr::VectorSum<double>{1}};
    metamr::Buffer<double> centre{tile.level(), 1};
    metamr::iterate(tile.level(), inner, tile.records(), centre, metamr::Descent{0.5}, {.tolerance = 1e-12});
    tile.emit(metamr::part<0>, centre.view());
    tile.emit(metamr::part<1>, centre.view());
  }
};

int main() try {
  const metamr::MpiEnvironment mpi;
  const metamr::Ranks cluster{MPI_COMM_WORLD, Leaf{}};

  const metamr::MapReduceJob job{metamr::Tiled{MeanOfTile{}, {.rows = 100}},
                                 metamr::Several{metamr::Min<double>{}, metamr::Max<double>{}}};
  const auto range = job.run(cluster, metamr::indices(cluster, 1200));

  if (cluster.rank() == 0)
    std::cout << "means from " << range[metamr::part<0>] << " to " << range[metamr::part<1>] << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
