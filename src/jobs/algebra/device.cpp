#include "jobs/algebra/device.hpp"

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <algorithm>
#include <vector>

#include "metamr/core/buffer.hpp"
#include "metamr/cuda/cuda.hpp"

namespace metamr::algebra {
namespace {

void check(cusolverStatus_t status, const char* routine) {
  if (status != CUSOLVER_STATUS_SUCCESS) detail::fail("cuSOLVER's ", routine, " failed with status ", status);
}

class Solver {
 public:
  Solver() { check(cusolverDnCreate(&handle_), "cusolverDnCreate"); }
  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;
  ~Solver() { cusolverDnDestroy(handle_); }

  static cusolverDnHandle_t of(const DeviceLevel& level, const CudaScope& cuda) {
    cusolverDnHandle_t handle = level.backend().kept<Solver>().handle_;
    check(cusolverDnSetStream(handle, cuda.stream), "cusolverDnSetStream");
    return handle;
  }

 private:
  cusolverDnHandle_t handle_ = nullptr;
};

void check(cublasStatus_t status, const char* routine) {
  if (status != CUBLAS_STATUS_SUCCESS) detail::fail(routine, " failed: ", cublasGetStatusString(status));
}

struct Blas {
  Blas() { check(cublasCreate(&handle), "cublasCreate"); }
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  ~Blas() { cublasDestroy(handle); }

  static cublasHandle_t of(const DeviceLevel& level, const CudaScope& cuda) {
    cublasHandle_t kept = level.backend().kept<Blas>().handle;
    check(cublasSetStream(kept, cuda.stream), "cublasSetStream");
    return kept;
  }

  cublasHandle_t handle = nullptr;
};

constexpr cudaDataType f64 = CUDA_R_64F;
constexpr cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;

}  // namespace

bool cholesky(const DeviceLevel& level, double* a, Index size) {
  const CudaScope cuda{level};
  cusolverDnHandle_t solver = Solver::of(level, cuda);
  std::size_t device_bytes = 0;
  std::size_t host_bytes = 0;
  check(cusolverDnXpotrf_bufferSize(solver, nullptr, lower, size, f64, a, size, f64, &device_bytes, &host_bytes),
        "potrf");
  Buffer<std::byte> work{level, static_cast<Index>(device_bytes), Allocation::scratch};
  std::vector<std::byte> host_work(host_bytes);
  Buffer<int> info{level, 1, Allocation::scratch};
  check(cusolverDnXpotrf(solver, nullptr, lower, size, f64, a, size, f64, work.data(), device_bytes, host_work.data(),
                         host_bytes, info.data()),
        "potrf");
  return info.to_vector().front() == 0;
}

void cholesky_solve(const DeviceLevel& level, const double* factor, Index size, double* b, Index sides) {
  const CudaScope cuda{level};
  Buffer<int> info{level, 1, Allocation::scratch};
  check(cusolverDnXpotrs(Solver::of(level, cuda), nullptr, lower, size, sides, f64, factor, size, f64, b, size,
                         info.data()),
        "potrs");
}

void qr(const DeviceLevel& level, double* a, Index rows, Index columns) {
  const CudaScope cuda{level};
  cusolverDnHandle_t solver = Solver::of(level, cuda);
  Buffer<double> scales{level, columns, Allocation::scratch};
  std::size_t device_bytes = 0;
  std::size_t host_bytes = 0;
  check(cusolverDnXgeqrf_bufferSize(solver, nullptr, rows, columns, f64, a, rows, f64, scales.data(), f64,
                                    &device_bytes, &host_bytes),
        "geqrf");
  Buffer<std::byte> work{level, static_cast<Index>(device_bytes), Allocation::scratch};
  std::vector<std::byte> host_work(host_bytes);
  Buffer<int> info{level, 1, Allocation::scratch};
  check(cusolverDnXgeqrf(solver, nullptr, rows, columns, f64, a, rows, f64, scales.data(), f64, work.data(),
                         device_bytes, host_work.data(), host_bytes, info.data()),
        "geqrf");
  if (const int code = info.to_vector().front(); code != 0) detail::fail("cuSOLVER's geqrf failed with code ", code);
}

Eigenpairs largest_eigenpairs(const DeviceLevel& level, const Matrix& a, Index count) {
  const CudaScope cuda{level};
  cusolverDnHandle_t solver = Solver::of(level, cuda);
  const Index n = a.rows();
  Buffer<double> vectors{level, n * n, Allocation::scratch};
  Buffer<double> values{level, n, Allocation::scratch};
  vectors.assign({a.data(), static_cast<std::size_t>(n * n)});
  std::size_t device_bytes = 0;
  std::size_t host_bytes = 0;
  check(cusolverDnXsyevd_bufferSize(solver, nullptr, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_UPPER, n, f64,
                                    vectors.data(), n, f64, values.data(), f64, &device_bytes, &host_bytes),
        "syevd");
  Buffer<std::byte> work{level, static_cast<Index>(device_bytes), Allocation::scratch};
  std::vector<std::byte> host_work(host_bytes);
  Buffer<int> info{level, 1, Allocation::scratch};
  check(cusolverDnXsyevd(solver, nullptr, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_UPPER, n, f64, vectors.data(), n,
                         f64, values.data(), f64, work.data(), device_bytes, host_work.data(), host_bytes, info.data()),
        "syevd");
  if (const int code = info.to_vector().front(); code != 0) detail::fail("cuSOLVER's syevd failed with code ", code);

  Matrix rising{n, count};
  level.backend().copy(rising.data(), vectors.data() + (n - count) * n, n * count * Index{sizeof(double)});
  const std::vector<double> all = values.to_vector();
  Eigenpairs pairs{{all.rbegin(), all.rbegin() + count}, {n, count}};
  for (Index j = 0; j < count; ++j) std::copy_n(&rising(0, count - 1 - j), n, &pairs.vectors(0, j));
  return pairs;
}

// A row-major product is the column-major one of the same factors in the other order.
template <class T>
void multiply(const DeviceLevel& level, Factor<T> a, Factor<T> b, Index depth, std::type_identity_t<T> keep,
              MatrixView<T> c) {
  const CudaScope cuda{level};
  cublasHandle_t blas = Blas::of(level, cuda);
  const T one = 1;
  const auto call = [&](auto* gemm) {
    check(gemm(blas, b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N, a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N, c.columns(),
               c.rows(), depth, &one, b.cells, b.transposed ? depth : c.columns(), a.cells,
               a.transposed ? c.rows() : depth, &keep, c.data(), std::max(c.stride(), c.columns())),
          "cuBLAS's gemm");
  };
  if constexpr (std::is_same_v<T, float>) {
    call(cublasSgemm_64);
  } else {
    call(cublasDgemm_64);
  }
}

template void multiply(const DeviceLevel&, Factor<float>, Factor<float>, Index, float, MatrixView<float>);
template void multiply(const DeviceLevel&, Factor<double>, Factor<double>, Index, double, MatrixView<double>);

}  // namespace metamr::algebra
