#include <algorithm>

#include "jobs/algebra/device.hpp"
#include "jobs/linear/design.hpp"
#include "jobs/linear/factoriser.hpp"
#include "metamr/core/matrix_buffer.hpp"
#include "metamr/cuda/cuda.cuh"

namespace metamr::linear {
namespace {

/// Writes the column-major stack of r over the design.
template <class T>
struct Stack {
  FactorCells<T> cells;
  const double* r;
  double* stack;

  __device__ void operator()(Index cell) const {
    const Index size = cells.design.columns();
    const Index height = size + cells.design.rows.size();
    const Index column = cell / height;
    const Index row = cell % height - size;
    stack[cell] = row < 0 ? r[column * size + row + size] : cells(row, column);
  }
};

struct TakeTriangle {
  const double* stack;
  Index height;
  Index size;
  double* r;

  __device__ void operator()(Index cell) const {
    const Index column = cell / size;
    const Index row = cell % size;
    r[cell] = row <= column ? stack[column * height + row] : 0;
  }
};

struct Fill {
  Correlations correlations;
  Index size;
  double* matrix;

  __device__ void operator()(Index cell) const { matrix[cell] = correlations(cell / size, cell % size); }
};

class DeviceFactoriser final : public Factoriser {
 public:
  DeviceFactoriser(const DeviceLevel& level, MatrixView<const double> gram) : level_(level), gram_(gram) {}

  bool factor(const std::vector<double>& offset, const std::vector<double>& scale,
              const std::vector<double>& ridge) override {
    const auto size = static_cast<Index>(scale.size());
    std::vector<double> joined(offset.begin(), offset.begin() + size);
    joined.insert(joined.end(), scale.begin(), scale.end());
    joined.insert(joined.end(), ridge.begin(), ridge.end());
    MatrixBuffer<double> vectors{level_, 3, size, Allocation::scratch};
    vectors.storage().assign(joined);
    const MatrixView<double> rows = vectors.view();
    if (factor_.size() == 0) factor_ = {level_, size * size, Allocation::scratch};
    for_each(level_, size * size, Fill{{gram_, rows[0].data(), rows[1].data(), rows[2].data()}, size, factor_.data()});
    return algebra::cholesky(level_, factor_.data(), size);
  }

  void solve(algebra::Matrix& b) override {
    Buffer<double> sides{level_, b.rows() * b.columns(), Allocation::scratch};
    level_.backend().copy(sides.data(), b.data(), sides.bytes());
    algebra::cholesky_solve(level_, factor_.data(), b.rows(), sides.data(), b.columns());
    level_.backend().copy(b.data(), sides.data(), sides.bytes());
    level_.fence();
  }

 private:
  DeviceLevel level_;
  MatrixView<const double> gram_;
  Buffer<double> factor_;
};

}  // namespace

template <class T>
void stack_qr(const DeviceLevel& level, const Design<T>& design, bool ones_first, double* r) {
  constexpr Index chunk_cells = Index{8} << 20;
  const Index size = design.columns();
  const Index most = std::min(std::max(chunk_cells / size, 2 * size), design.rows.size());
  Buffer<double> stack{level, (size + most) * size, Allocation::scratch};
  for (Index first = 0; first < design.rows.size(); first += most) {
    const Design<T> chunk = design.slice({first, std::min(most, design.rows.size() - first)});
    const Index height = size + chunk.rows.size();
    for_each(level, height * size, Stack<T>{{chunk, ones_first}, r, stack.data()});
    algebra::qr(level, stack.data(), height, size);
    for_each(level, size * size, TakeTriangle{stack.data(), height, size, r});
  }
}

std::unique_ptr<Factoriser> device_factoriser(const DeviceLevel& level, MatrixView<const double> gram) {
  return std::make_unique<DeviceFactoriser>(level, gram);
}

template void stack_qr(const DeviceLevel&, const Design<float>&, bool, double*);
template void stack_qr(const DeviceLevel&, const Design<double>&, bool, double*);

}  // namespace metamr::linear
