// A robust regression with weights that are not negative: consensus ADMM with a loss and a proximal step of its own.
//
//   mpiexec -n 4 example_admm table.csv

#include <iostream>

#include "leaf.hpp"
#include "metamr/jobs/admm_terms.hpp"

struct Huber {
  static constexpr bool classifies = false;

  METAMR_HD metamr::LossAt operator()(double score, double target) const {
    const double error = score - target;
    const double slope = std::fmin(std::fmax(error, -1.0), 1.0);
    return {.value = slope * (error - slope / 2), .slope = slope, .curvature = slope == error ? 1.0 : 0.0};
  }
};

struct NotNegative {
  METAMR_HD double operator()(double /*w*/, metamr::Index /*column*/) const { return 0; }
  METAMR_HD double prox(double v, double /*step*/, metamr::Index /*column*/) const { return std::fmax(v, 0.0); }
};

int main(int argc, char** argv) try {
  if (argc != 2) throw metamr::Error{"give a file whose last column is the target"};
  const metamr::MpiEnvironment mpi;
  const metamr::Ranks cluster{MPI_COMM_WORLD, Leaf{}};

  const auto data = metamr::load<double>(cluster, argv[1]);
  const metamr::AdmmFit fit =
      metamr::fit_admm(cluster, data, Huber{}, NotNegative{}, {.loop = {.sync = metamr::Async{}}});

  if (cluster.rank() == 0) {
    std::cout.precision(4);
    std::cout << "weights";
    for (const double w : fit.model.coefficients) std::cout << ' ' << w;
    std::cout << ", intercept " << fit.model.intercept
              << (fit.report.converged() ? ", converged\n" : ", not converged\n");
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
