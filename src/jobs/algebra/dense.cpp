#include "jobs/algebra/dense.hpp"

#include <dlfcn.h>
#include <omp.h>

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>

#include "jobs/algebra/lapack.hpp"
#include "jobs/algebra/panels.hpp"
#include "jobs/algebra/pieces.hpp"
#include "jobs/algebra/tridiagonal.hpp"
#include "metamr/cpu/cpu.hpp"

namespace metamr::algebra {
namespace {

// An OpenBLAS with threads of its own does not follow OpenMP's count.
const auto get_blas_threads = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "openblas_get_num_threads"));
const auto set_blas_threads = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "openblas_set_num_threads"));

Backend& host_memory() {
  static const Cpu host{{.threads = 1}};
  return host.backend();
}

}  // namespace

void* Matrix::allocate_bytes(Index bytes) { return host_memory().allocate(bytes); }

void Matrix::release(void* block) { host_memory().release(static_cast<std::byte*>(block)); }

void Matrix::drop_first(Index count) {
  const Index rows = rows_ - count;
  for (Index j = count; j < columns_; ++j) {
    const double* const first = data() + j * rows_ + count;
    std::copy(first, first + rows, data() + (j - count) * rows);
  }
  rows_ = rows;
  columns_ -= count;
  cells_.resize(static_cast<std::size_t>(rows_ * columns_));
}

BlasThreads::BlasThreads(int threads) : openmp_before_(omp_get_max_threads()) {
  if (get_blas_threads != nullptr && set_blas_threads != nullptr) {
    blas_before_ = get_blas_threads();
    set_blas_threads(threads);
  }
  omp_set_num_threads(threads);
}

BlasThreads::~BlasThreads() {
  if (blas_before_ > 0) set_blas_threads(blas_before_);
  omp_set_num_threads(openmp_before_);
}

template <class T>
void multiply(Factor<T> a, Factor<T> b, Index depth, T keep, MatrixView<T> c) {
  const int m = narrow(c.rows());
  const int n = narrow(c.columns());
  const int k = narrow(depth);
  const auto call = [&](auto* gemm) {
    in_pieces(m, operations(2, n, k), [&](Extent rows) {
      gemm(CblasRowMajor, a.transposed ? CblasTrans : CblasNoTrans, b.transposed ? CblasTrans : CblasNoTrans,
           narrow(rows.count), n, k, 1, a.cells + rows.first * (a.transposed ? 1 : k), a.transposed ? m : k, b.cells,
           b.transposed ? k : n, keep, c.data() + rows.first * n, n);
    });
  };
  if constexpr (std::is_same_v<T, float>) {
    call(cblas_sgemm);
  } else {
    call(cblas_dgemm);
  }
}

template void multiply(Factor<float>, Factor<float>, Index, float, MatrixView<float>);
template void multiply(Factor<double>, Factor<double>, Index, double, MatrixView<double>);

void add_outer_products(const double* a, Index size, Index count, double* gram) {
  const int n = narrow(size);
  cblas_dsyrk(CblasColMajor, CblasUpper, CblasNoTrans, n, narrow(count), 1, a, n, 1, gram, n);
}

void symmetric_multiply(const Matrix& a, const double* x, double* product) {
  const int n = narrow(a.rows());
  begin_piece(operations(2 * memory_bound, n, n));
  cblas_dsymv(CblasColMajor, CblasUpper, n, 1, a.data(), n, x, 1, 0, product, 1);
}

void stack_qr(double* r, Index size, double* block, Index rows, Index triangular_rows) {
  const int n = narrow(size);
  const int stride = narrow(rows);
  const int panel = std::min(n, n > 256 ? 32 : 8);
  Matrix reflectors{panel, n};
  Matrix work{panel, n};
  const auto stack = [&](Extent some) {
    const int m = narrow(some.count);
    const int l = narrow(triangular_rows);
    int info = 0;
    LAPACK_dtpqrt(&m, &n, &l, &panel, r, &n, block + some.first, &stride, reflectors.data(), &panel, work.data(),
                  &info);
    check_lapack(info, "dtpqrt");
  };
  triangular_rows > 0 ? stack({0, rows}) : in_pieces(rows, operations(2, n, n), stack);
}

bool cholesky(Matrix& a) { return factor_cholesky(block_of(a)); }

void cholesky_solve(const Matrix& factor, Matrix& b) {
  const int n = narrow(factor.rows());
  in_pieces(b.columns(), operations(2, n, n), [&](Extent some) {
    const int sides = narrow(some.count);
    int info = 0;
    LAPACK_dpotrs("U", &n, &sides, factor.data(), &n, b.data() + some.first * n, &n, &info);
    check_lapack(info, "dpotrs");
  });
}

void triangular_solve(const Matrix& r, Matrix& b, bool transposed) {
  solve_triangle("U", transposed ? "T" : "N", r.data(), narrow(r.rows()), block_of(b));
}

void triangular_multiply(const Matrix& r, Matrix& b, bool transposed) {
  const int n = narrow(r.rows());
  const CBLAS_TRANSPOSE form = transposed ? CblasTrans : CblasNoTrans;
  if (b.columns() == 1) return cblas_dtrmv(CblasColMajor, CblasUpper, form, CblasNonUnit, n, r.data(), n, b.data(), 1);
  in_pieces(b.columns(), operations(1, n, n), [&](Extent some) {
    cblas_dtrmm(CblasColMajor, CblasLeft, CblasUpper, form, CblasNonUnit, n, narrow(some.count), 1, r.data(), n,
                b.data() + some.first * n, n);
  });
}

void solve_rows(const double* r, MatrixView<double> rows) {
  const int n = narrow(rows.columns());
  cblas_dtrsm(CblasColMajor, CblasLeft, CblasUpper, CblasTrans, CblasNonUnit, n, narrow(rows.rows()), 1, r, n,
              rows.data(), n);
}

void least_squares(Matrix& a, Index rows, Matrix& b) {
  const int m = narrow(rows);
  const int n = narrow(a.columns());
  const int a_stride = narrow(a.rows());
  const int b_stride = narrow(b.rows());
  const int sides = narrow(b.columns());
  const double cost = operations(2, m, n, std::min(m, n) + 2 * Index{sides});
  if (cost > piece_operations) return least_squares_by_panels({a.data(), m, n, a_stride}, block_of(b));
  begin_piece(cost);
  with_workspace("dgels", [&](double* work, const int* size, int* info) {
    LAPACK_dgels("N", &m, &n, &sides, a.data(), &a_stride, b.data(), &b_stride, work, size, info);
  });
}

double norm(const double* values, Index count) { return cblas_dnrm2(narrow(count), values, 1); }

PivotedQr pivoted_qr(Matrix a) {
  const int m = narrow(a.rows());
  const int n = narrow(a.columns());
  PivotedQr qr{std::move(a), std::vector<double>(std::min(m, n)), std::vector<int>(n)};
  with_workspace("dgeqp3", [&](double* work, const int* size, int* info) {
    LAPACK_dgeqp3(&m, &n, qr.factors.data(), &m, qr.order.data(), qr.scales.data(), work, size, info);
  });
  for (int& source : qr.order) --source;
  return qr;
}

void reflect(PivotedQr& qr, Index reflectors, double* c, Index stride, Index columns) {
  const int m = narrow(qr.factors.rows());
  apply_q("T", {qr.factors.data(), m, narrow(reflectors), m}, qr.scales.data(),
          {c, m, narrow(columns), narrow(stride)});
}

Svd svd(Matrix a) {
  const int n = narrow(a.rows());
  const double cost = operations(20, n, n, n);
  if (cost > piece_operations) return svd_by_panels(std::move(a));
  begin_piece(cost);
  Svd result{{n, n}, std::vector<double>(static_cast<std::size_t>(n)), {n, n}};
  std::vector<int> integers(8 * result.values.size());
  with_workspace("dgesdd", [&](double* work, const int* size, int* info) {
    LAPACK_dgesdd("S", &n, &n, a.data(), &n, result.values.data(), result.u.data(), &n, result.v_transposed.data(), &n,
                  work, size, integers.data(), info);
  });
  return result;
}

Eigenpairs largest_eigenpairs(Matrix a, Index count) {
  const int n = narrow(a.rows());
  std::vector<double> diagonal(n);
  std::vector<double> beside(n);
  std::vector<double> scales(n);
  tridiagonalise(block_of(a), diagonal.data(), beside.data(), scales.data());
  Eigenpairs pairs = largest_eigenpairs(std::move(diagonal), std::move(beside), count);
  in_pieces(count, operations(2, n, n), [&](Extent some) {
    const int m = narrow(some.count);
    with_workspace("dormtr", [&](double* work, const int* size, int* info) {
      LAPACK_dormtr("L", "U", "N", &n, &m, a.data(), &n, scales.data(), &pairs.vectors(0, some.first), &n, work, size,
                    info);
    });
  });
  return pairs;
}

Matrix orthonormalise(double* a, Index rows, Index columns) {
  const int m = narrow(rows);
  const int n = narrow(columns);
  // After the swaps that elimination makes, reflectors keep the digits of small rows beside large ones.
  const std::vector<int> pivots = pivot_rows({std::vector<double>(a, a + rows * columns).data(), m, n, m});
  const auto swap_rows = [&](int direction) {
    const int first = 1;
    LAPACK_dlaswp(&n, a, &m, &first, &n, pivots.data(), &direction);
  };
  swap_rows(1);
  const std::vector<double> scales = factor_qr({a, m, n, m});
  Matrix r{n, n};
  for (Index j = 0; j < n; ++j) std::copy_n(a + j * rows, j + 1, &r(0, j));
  form_q({a, m, n, m}, scales.data());
  swap_rows(-1);
  return r;
}

}  // namespace metamr::algebra
