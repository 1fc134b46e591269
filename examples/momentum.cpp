// Least squares by gradient descent with momentum: an update of one's own, on a state of two arrays.
// It saves the loop in a checkpoint, and resumes from there when it is run again.
//
//   mpiexec -n 2 example_momentum train.csv run.ckpt

#include <iostream>
#include <tuple>

#include "leaf.hpp"

struct Gradient {
  METAMR_HD void operator()(auto& team, const auto& row, const auto& state) const {
    const auto& [w, velocity] = state;
    team.emit((team.sum(row.x * w) - row.y) * row.x);
  }
};

struct Momentum {
  double rate;

  METAMR_HD metamr::Progress operator()(auto& team, const auto& totals, const auto& state,
                                        const metamr::Round& round) const {
    const auto& [w, velocity] = state;
    const auto gradient = totals.value() / static_cast<double>(round.records);
    team.assign(velocity, 0.5 * velocity - rate * gradient);
    team.assign(w, w + velocity);
    return {.change = team.max(abs(gradient))};
  }
};

int main(int argc, char** argv) try {
  if (argc != 3) throw metamr::Error{"give a file whose last column is the target, and a checkpoint's path"};
  const metamr::MpiEnvironment mpi;
  const metamr::Ranks cluster{MPI_COMM_WORLD, Leaf{}};

  const auto data = metamr::load<double>(cluster, argv[1]);
  const metamr::MapReduceJob job{Gradient{}, metamr::VectorSum<double>{data.columns()}};
  metamr::Buffer<double> w{cluster, data.columns()};
  metamr::Buffer<double> velocity{cluster, data.columns()};
  const Momentum update{.rate = 0.1};
  const metamr::LoopOptions options{.tolerance = 1e-9};

  const metamr::StopSignals signals;
  const metamr::CheckpointOptions saving{.path = argv[2], .resume = true, .interrupt = signals.flag()};
  metamr::Checkpoint checkpoint{cluster, data, saving, {{"rate", update.rate}}};
  const auto report = metamr::iterate(cluster, job, data, std::tie(w, velocity), update, options, checkpoint);

  if (cluster.rank() == 0) {
    std::cout << "weights";
    for (const double weight : w.to_vector()) std::cout << ' ' << weight;
    std::cout << ", " << to_string(report.reason) << " after " << report.rounds << " rounds, " << report.resumed_rounds
              << " of them from the checkpoint\n";
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
