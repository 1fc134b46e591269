#include "jobs/algebra/dense.hpp"

#include <dlfcn.h>
#include <omp.h>

#include <algorithm>
#include <limits>
#include <type_traits>
#include <utility>

#include "metamr/core/error.hpp"

// The Fortran interface, which every BLAS and LAPACK has. Each string argument is followed, at the end, by its length.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
using Int = const int*;
using Text = const char*;
void dsyrk_(Text, Text, Int, Int, const double*, const double*, Int, const double*, double*, Int, size_t, size_t);
void sgemm_(Text, Text, Int, Int, Int, const float*, const float*, Int, const float*, Int, const float*, float*, Int,
            size_t, size_t);
void dgemm_(Text, Text, Int, Int, Int, const double*, const double*, Int, const double*, Int, const double*, double*,
            Int, size_t, size_t);
void dtpqrt_(Int, Int, Int, Int, double*, Int, double*, Int, double*, Int, double*, int*);
void dpotrf_(Text, Int, double*, Int, int*, size_t);
void dpotrs_(Text, Int, Int, const double*, Int, double*, Int, int*, size_t);
void dtrtrs_(Text, Text, Text, Int, Int, const double*, Int, double*, Int, int*, size_t, size_t, size_t);
void dgels_(Text, Int, Int, Int, double*, Int, double*, Int, double*, Int, int*, size_t);
void dgeqp3_(Int, Int, double*, Int, int*, double*, double*, Int, int*);
void dormqr_(Text, Text, Int, Int, Int, double*, Int, const double*, double*, Int, double*, Int, int*, size_t, size_t);
double dnrm2_(Int, const double*, Int);
void dgesdd_(Text, Int, Int, double*, Int, double*, double*, Int, double*, Int, double*, Int, int*, int*, size_t);
}
// NOLINTEND(readability-identifier-naming)

namespace metamr::algebra {
namespace {

int narrow(Index count) {
  if (count > std::numeric_limits<int>::max())
    detail::fail("a matrix dimension of ", count, " is too large for LAPACK");
  return static_cast<int>(count);
}

void check(int info, const char* routine) {
  if (info != 0) detail::fail("LAPACK's ", routine, " failed with code ", info);
}

/// Calls `routine(work, size)` once to ask for the workspace's size, and once to do the work.
template <class Routine>
void with_workspace(const Routine& routine) {
  double wanted = 0;
  int size = -1;
  routine(&wanted, &size);
  size = narrow(static_cast<Index>(wanted));
  std::vector<double> work(static_cast<std::size_t>(size));
  routine(work.data(), &size);
}

// An OpenBLAS with threads of its own does not follow OpenMP's count.
const auto get_blas_threads = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "openblas_get_num_threads"));
const auto set_blas_threads = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "openblas_set_num_threads"));

}  // namespace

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

// To BLAS these are the transposes, so the factors change places.
template <class T>
void multiply(Factor<T> a, Factor<T> b, Index depth, T keep, MatrixView<T> c) {
  const int m = narrow(c.rows());
  const int n = narrow(c.columns());
  const int k = narrow(depth);
  const T one = 1;
  const auto call = [&](auto* gemm) {
    gemm(b.transposed ? "T" : "N", a.transposed ? "T" : "N", &n, &m, &k, &one, b.cells, b.transposed ? &k : &n, a.cells,
         a.transposed ? &m : &k, &keep, c.data(), &n, 1, 1);
  };
  if constexpr (std::is_same_v<T, float>) {
    call(sgemm_);
  } else {
    call(dgemm_);
  }
}

template void multiply(Factor<float>, Factor<float>, Index, float, MatrixView<float>);
template void multiply(Factor<double>, Factor<double>, Index, double, MatrixView<double>);

void add_outer_products(const double* a, Index size, Index count, double* gram) {
  const int n = narrow(size);
  const int k = narrow(count);
  const double one = 1;
  dsyrk_("U", "N", &n, &k, &one, a, &n, &one, gram, &n, 1, 1);
}

void stack_qr(double* r, Index size, double* block, Index rows, Index triangular_rows) {
  const int n = narrow(size);
  const int m = narrow(rows);
  const int l = narrow(triangular_rows);
  const int panel = std::min(n, n > 256 ? 32 : 8);
  Matrix reflectors{panel, n};
  Matrix work{panel, n};
  int info = 0;
  dtpqrt_(&m, &n, &l, &panel, r, &n, block, &m, reflectors.data(), &panel, work.data(), &info);
  check(info, "dtpqrt");
}

bool cholesky(Matrix& a) {
  const int n = narrow(a.rows());
  int info = 0;
  dpotrf_("U", &n, a.data(), &n, &info, 1);
  return info == 0;
}

void cholesky_solve(const Matrix& factor, Matrix& b) {
  const int n = narrow(factor.rows());
  const int sides = narrow(b.columns());
  int info = 0;
  dpotrs_("U", &n, &sides, factor.data(), &n, b.data(), &n, &info, 1);
  check(info, "dpotrs");
}

void triangular_solve(const Matrix& r, Matrix& b) {
  const int n = narrow(r.rows());
  const int sides = narrow(b.columns());
  int info = 0;
  dtrtrs_("U", "N", "N", &n, &sides, r.data(), &n, b.data(), &n, &info, 1, 1, 1);
  check(info, "dtrtrs");
}

Matrix least_squares(Matrix a, Matrix b) {
  const int m = narrow(a.rows());
  const int n = narrow(a.columns());
  const int sides = narrow(b.columns());
  int info = 0;
  with_workspace(
      [&](double* work, Int size) { dgels_("N", &m, &n, &sides, a.data(), &m, b.data(), &m, work, size, &info, 1); });
  check(info, "dgels");
  Matrix x{n, sides};
  for (Index side = 0; side < sides; ++side) std::copy_n(&b(0, side), n, &x(0, side));
  return x;
}

void solve_wide(Matrix& a, Index rows, Matrix& b) {
  const int m = narrow(rows);
  const int n = narrow(a.columns());
  const int stride = narrow(a.rows());
  const int sides = narrow(b.columns());
  int info = 0;
  with_workspace([&](double* work, Int size) {
    dgels_("N", &m, &n, &sides, a.data(), &stride, b.data(), &n, work, size, &info, 1);
  });
  check(info, "dgels");
}

double norm(const double* values, Index count) {
  const int n = narrow(count);
  const int step = 1;
  return dnrm2_(&n, values, &step);
}

PivotedQr pivoted_qr(Matrix a) {
  const int m = narrow(a.rows());
  const int n = narrow(a.columns());
  PivotedQr qr{std::move(a), std::vector<double>(std::min(m, n)), std::vector<int>(n)};
  int info = 0;
  with_workspace([&](double* work, Int size) {
    dgeqp3_(&m, &n, qr.factors.data(), &m, qr.order.data(), qr.scales.data(), work, size, &info);
  });
  check(info, "dgeqp3");
  for (int& source : qr.order) --source;
  return qr;
}

void reflect(PivotedQr& qr, Index reflectors, double* c, Index stride, Index columns) {
  const int m = narrow(qr.factors.rows());
  const int n = narrow(columns);
  const int k = narrow(reflectors);
  const int leading = narrow(stride);
  int info = 0;
  with_workspace([&](double* work, Int size) {
    dormqr_("L", "T", &m, &n, &k, qr.factors.data(), &m, qr.scales.data(), c, &leading, work, size, &info, 1, 1);
  });
  check(info, "dormqr");
}

Svd svd(Matrix a) {
  const int n = narrow(a.rows());
  Svd result{{n, n}, std::vector<double>(static_cast<std::size_t>(n)), {n, n}};
  std::vector<int> integers(8 * result.values.size());
  int info = 0;
  with_workspace([&](double* work, Int size) {
    dgesdd_("S", &n, &n, a.data(), &n, result.values.data(), result.u.data(), &n, result.v_transposed.data(), &n, work,
            size, integers.data(), &info, 1);
  });
  check(info, "dgesdd");
  return result;
}

}  // namespace metamr::algebra
