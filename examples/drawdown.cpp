// A reduce that depends on the order: the worst fall of a random walk from any earlier peak.

#include <iostream>

#include "leaf.hpp"

// A run of steps, by its heights over its start.
struct Run {
  double end = 0;
  double peak = 0;
  double trough = 0;
  double worst_fall = 0;
};

struct Append {
  using value_type = Run;
  static constexpr metamr::Traits traits{.commutes = false};

  METAMR_HD Run identity() const { return {}; }

  METAMR_HD Run operator()(const Run& a, const Run& b) const {
    const double across = a.peak - (a.end + b.trough);
    return {a.end + b.end, std::fmax(a.peak, a.end + b.peak), std::fmin(a.trough, a.end + b.trough),
            std::fmax(across, std::fmax(a.worst_fall, b.worst_fall))};
  }
};

struct Step {
  METAMR_HD Run operator()(metamr::Index day) const {
    return metamr::random_uniform(7, day) < 0.5 ? Run{1, 1, 0, 0} : Run{-1, 0, -1, 1};
  }
};

int main() try {
  const metamr::MpiEnvironment mpi;
  const metamr::Ranks cluster{MPI_COMM_WORLD, Leaf{}};

  const Run walk = metamr::MapReduceJob{Step{}, Append{}}.run(cluster, metamr::indices(cluster, 1'000'000)).value();

  if (cluster.rank() == 0) std::cout << "the worst drawdown is " << walk.worst_fall << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
