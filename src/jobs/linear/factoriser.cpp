#include "jobs/linear/factoriser.hpp"

#include <cmath>
#include <utility>

#include "metamr/core/random.hpp"
#include "metamr/cpu/cpu.hpp"

namespace metamr::linear {
namespace {

constexpr Index cell_bytes = sizeof(double);

void copy_cells(const Level& leaf, double* to, MatrixView<const double> from) {
  const Index row_bytes = from.columns() * cell_bytes;
  leaf.backend().copy_rows(
      {reinterpret_cast<std::byte*>(to), from.rows(), row_bytes},
      {reinterpret_cast<const std::byte*>(from.data()), from.rows(), row_bytes, from.stride() * cell_bytes});
  leaf.fence();
}

class HostFactoriser final : public Factoriser {
 public:
  explicit HostFactoriser(MatrixView<const double> gram) : gram_(gram) {}

  bool factor(const std::vector<double>& offset, const std::vector<double>& scale,
              const std::vector<double>& ridge) override {
    const Correlations correlations{gram_, offset.data(), scale.data(), ridge.data()};
    const auto size = static_cast<Index>(scale.size());
    if (factor_.rows() == 0) factor_ = {size, size};
    for (Index j = 0; j < size; ++j) {
      for (Index i = 0; i <= j; ++i) factor_(i, j) = correlations(j, i);
    }
    return algebra::cholesky(factor_);
  }

  void solve(algebra::Matrix& b) override { algebra::cholesky_solve(factor_, b); }

 private:
  MatrixView<const double> gram_;
  algebra::Matrix factor_{0, 0};
};

}  // namespace

// By inverse iteration.
double Factoriser::smallest_eigenvalue(Index size) {
  algebra::Matrix v{size, 1};
  for (Index i = 0; i < size; ++i) v(i, 0) = random_uniform(0, static_cast<std::uint64_t>(i)) - 0.5;
  const auto normalise = [&] {
    double square = 0;
    for (Index i = 0; i < size; ++i) square += v(i, 0) * v(i, 0);
    for (Index i = 0; i < size; ++i) v(i, 0) /= std::sqrt(square);
    return std::sqrt(square);
  };
  double growth = normalise();
  for (int step = 0; step < 3; ++step) {
    solve(v);
    growth = normalise();
  }
  return 1 / growth;
}

PlacedGram::PlacedGram(Level leaf, MatrixView<const double> table, Index size)
    : leaf_(std::move(leaf)),
      gram_(table.data(), size, size, table.stride()),
      blas_(size <= small_matrix ? 1 : leaf_.threads()) {
  if (leaf_.space() == Space::host || size > small_matrix) return;
  auto* const staged = reinterpret_cast<double*>(leaf_.backend().staging(size * size * cell_bytes));
  copy_cells(leaf_, staged, gram_);
  gram_ = {staged, size, size};
  leaf_ = Cpu{{.threads = 1}};
}

std::vector<double> PlacedGram::diagonal() const {
  return on_host({gram_.data(), gram_.rows(), 1, gram_.stride() + 1});
}

std::vector<double> PlacedGram::last_rows(Index count) const {
  return on_host(gram_.slice({gram_.rows() - count, count}));
}

std::unique_ptr<Factoriser> PlacedGram::factoriser() const {
#ifdef METAMR_WITH_CUDA
  if (leaf_.space() == Space::device) return device_factoriser(DeviceLevel{leaf_}, gram_);
#endif
  return std::make_unique<HostFactoriser>(gram_);
}

std::vector<double> PlacedGram::on_host(MatrixView<const double> cells) const {
  std::vector<double> copy(cells.rows() * cells.columns());
  copy_cells(leaf_, copy.data(), cells);
  return copy;
}

}  // namespace metamr::linear
