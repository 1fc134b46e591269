#include "jobs/algebra/dense.hpp"

#include <cblas.h>
#include <dlfcn.h>
#include <lapack.h>
#include <omp.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "metamr/core/error.hpp"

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

/// Calls `routine(work, size, info)` once to ask for the workspace's size, and once to do the work.
template <class Routine>
void with_workspace(const char* name, const Routine& routine) {
  double wanted = 0;
  int size = -1;
  int info = 0;
  routine(&wanted, &size, &info);
  size = narrow(static_cast<Index>(wanted));
  std::vector<double> work(static_cast<std::size_t>(size));
  routine(work.data(), &size, &info);
  check(info, name);
}

/// The swaps of rows that elimination makes. After them, reflectors keep the digits of small rows beside large ones.
std::vector<int> pivot_rows(const double* a, int rows, int columns) {
  std::vector<double> copy(a, a + Index{rows} * columns);
  std::vector<int> pivots(columns);
  int info = 0;
  LAPACK_dgetrf(&rows, &columns, copy.data(), &rows, pivots.data(), &info);
  check(std::min(info, 0), "dgetrf");
  return pivots;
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

template <class T>
void multiply(Factor<T> a, Factor<T> b, Index depth, T keep, MatrixView<T> c) {
  const int m = narrow(c.rows());
  const int n = narrow(c.columns());
  const int k = narrow(depth);
  const auto call = [&](auto* gemm) {
    gemm(CblasRowMajor, a.transposed ? CblasTrans : CblasNoTrans, b.transposed ? CblasTrans : CblasNoTrans, m, n, k, 1,
         a.cells, a.transposed ? m : k, b.cells, b.transposed ? k : n, keep, c.data(), n);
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
  cblas_dsymv(CblasColMajor, CblasUpper, n, 1, a.data(), n, x, 1, 0, product, 1);
}

void stack_qr(double* r, Index size, double* block, Index rows, Index triangular_rows) {
  const int n = narrow(size);
  const int m = narrow(rows);
  const int l = narrow(triangular_rows);
  const int panel = std::min(n, n > 256 ? 32 : 8);
  Matrix reflectors{panel, n};
  Matrix work{panel, n};
  int info = 0;
  LAPACK_dtpqrt(&m, &n, &l, &panel, r, &n, block, &m, reflectors.data(), &panel, work.data(), &info);
  check(info, "dtpqrt");
}

bool cholesky(Matrix& a) {
  const int n = narrow(a.rows());
  int info = 0;
  LAPACK_dpotrf("U", &n, a.data(), &n, &info);
  return info == 0;
}

void cholesky_solve(const Matrix& factor, Matrix& b) {
  const int n = narrow(factor.rows());
  const int sides = narrow(b.columns());
  int info = 0;
  LAPACK_dpotrs("U", &n, &sides, factor.data(), &n, b.data(), &n, &info);
  check(info, "dpotrs");
}

void triangular_solve(const Matrix& r, Matrix& b, bool transposed) {
  const int n = narrow(r.rows());
  const int sides = narrow(b.columns());
  int info = 0;
  LAPACK_dtrtrs("U", transposed ? "T" : "N", "N", &n, &sides, r.data(), &n, b.data(), &n, &info);
  check(info, "dtrtrs");
}

void triangular_multiply(const Matrix& r, Matrix& b, bool transposed) {
  const int n = narrow(r.rows());
  const CBLAS_TRANSPOSE form = transposed ? CblasTrans : CblasNoTrans;
  if (b.columns() == 1) return cblas_dtrmv(CblasColMajor, CblasUpper, form, CblasNonUnit, n, r.data(), n, b.data(), 1);
  cblas_dtrmm(CblasColMajor, CblasLeft, CblasUpper, form, CblasNonUnit, n, narrow(b.columns()), 1, r.data(), n,
              b.data(), n);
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
  const int n = narrow(columns);
  const int k = narrow(reflectors);
  const int leading = narrow(stride);
  with_workspace("dormqr", [&](double* work, const int* size, int* info) {
    LAPACK_dormqr("L", "T", &m, &n, &k, qr.factors.data(), &m, qr.scales.data(), c, &leading, work, size, info);
  });
}

Svd svd(Matrix a) {
  const int n = narrow(a.rows());
  Svd result{{n, n}, std::vector<double>(static_cast<std::size_t>(n)), {n, n}};
  std::vector<int> integers(8 * result.values.size());
  with_workspace("dgesdd", [&](double* work, const int* size, int* info) {
    LAPACK_dgesdd("S", &n, &n, a.data(), &n, result.values.data(), result.u.data(), &n, result.v_transposed.data(), &n,
                  work, size, integers.data(), info);
  });
  return result;
}

namespace {

/// A symmetric tridiagonal matrix whose eigenvalues lie between −1 and 1.
struct Tridiagonal {
  std::vector<double> diagonal;
  std::vector<double> beside;  ///< as long, with a last 0

  /// The largest eigenvalues, rising. LAPACK bisects for one after another, and waits for each division.
  std::vector<double> bisect(Index count) const {
    const Index n = std::ssize(diagonal);
    std::vector<double> values(count);
    std::vector<double> pivots(count);
    std::vector<double> below(count);
    for (int digit = 1; digit <= std::numeric_limits<double>::digits + 1; ++digit) {
      std::ranges::fill(pivots, 1.0);
      std::ranges::fill(below, 0.0);
      for (Index i = 0; i < n; ++i) {
        const double own = diagonal[i];
        const double square = i > 0 ? beside[i - 1] * beside[i - 1] : 0;
        METAMR_VECTOR_LOOP
        for (Index j = 0; j < count; ++j) {
          pivots[j] = own - values[j] - square / pivots[j];
          below[j] += std::copysign(0.5, -pivots[j]) + 0.5;
        }
      }
      const double step = std::ldexp(1.0, -digit);
      for (Index j = 0; j < count; ++j) values[j] += below[j] > static_cast<double>(n - count + j) ? -step : step;
    }
    std::ranges::sort(values);
    return values;
  }

  /// For a few values of a matrix that does not fall into blocks. False for others.
  bool invert_for(Eigenpairs& pairs) const {
    const int n = narrow(pairs.vectors.rows());
    const int count = narrow(pairs.vectors.columns());
    const auto is_gap = [](double value) { return !(std::fabs(value) > 1e-14); };
    if (4 * count > n || std::any_of(beside.begin(), beside.end() - 1, is_gap)) return false;
    pairs.values = bisect(count);
    const std::vector<int> blocks(n, 1);
    const std::vector<int> ends(n, n);
    std::vector<double> work(5 * diagonal.size());
    std::vector<int> integers(2 * diagonal.size());
    int info = 0;
    LAPACK_dstein(&n, diagonal.data(), beside.data(), &count, pairs.values.data(), blocks.data(), ends.data(),
                  pairs.vectors.data(), &n, work.data(), integers.data(), &integers[n], &info);
    return info == 0;
  }

  /// Rising. It spoils the matrix.
  Eigenpairs largest(Index count) {
    const int n = narrow(std::ssize(diagonal));
    Eigenpairs pairs{{}, {n, count}};
    if (invert_for(pairs)) return pairs;
    const int first = n - narrow(count) + 1;
    const int integer_count = narrow(10 * Index{n});
    const double unused = 0;
    std::vector<int> support(2 * diagonal.size());
    std::vector<int> integers(integer_count);
    int found = 0;
    pairs.values.resize(n);
    with_workspace("dstevr", [&](double* work, const int* size, int* info) {
      LAPACK_dstevr("V", "I", &n, diagonal.data(), beside.data(), &unused, &unused, &first, &n, &unused, &found,
                    pairs.values.data(), pairs.vectors.data(), &n, support.data(), work, size, integers.data(),
                    &integer_count, info);
    });
    if (found != count) detail::fail("LAPACK's dstevr found ", found, " of ", count, " eigenvalues");
    pairs.values.resize(count);
    return pairs;
  }
};

}  // namespace

Eigenpairs largest_eigenpairs(Matrix a, Index count) {
  const int n = narrow(a.rows());
  const int m = narrow(count);
  Tridiagonal reduced{std::vector<double>(n), std::vector<double>(n)};
  std::vector<double> scales(n);
  with_workspace("dsytrd", [&](double* work, const int* size, int* info) {
    LAPACK_dsytrd("U", &n, a.data(), &n, reduced.diagonal.data(), reduced.beside.data(), scales.data(), work, size,
                  info);
  });
  double bound = std::numeric_limits<double>::min();
  for (int i = 0; i < n; ++i)
    bound = std::max(bound, std::fabs(reduced.diagonal[i]) + 2 * std::fabs(reduced.beside[i]));
  bound = std::ldexp(4.0, std::ilogb(bound));
  for (int i = 0; i < n; ++i) reduced.diagonal[i] /= bound, reduced.beside[i] /= bound;

  Eigenpairs pairs = reduced.largest(count);
  for (double& value : pairs.values) value *= bound;
  with_workspace("dormtr", [&](double* work, const int* size, int* info) {
    LAPACK_dormtr("L", "U", "N", &n, &m, a.data(), &n, scales.data(), pairs.vectors.data(), &n, work, size, info);
  });
  std::ranges::reverse(pairs.values);
  for (Index j = 0; j < count / 2; ++j) {
    std::swap_ranges(&pairs.vectors(0, j), &pairs.vectors(0, j) + n, &pairs.vectors(0, count - 1 - j));
  }
  return pairs;
}

Eigenpairs largest_graded_eigenpairs(Matrix a, Index count) {
  Eigenpairs pairs = largest_eigenpairs(a, count);
  return resolve_small_eigenpairs(std::move(a), std::move(pairs));
}

Eigenpairs resolve_small_eigenpairs(Matrix a, Eigenpairs pairs) {
  const Index count = std::ssize(pairs.values);
  const double least = resolved_share * pairs.values[0];
  const Index found = std::ranges::count_if(pairs.values, [&](double value) { return value >= least; });
  if (found == count || !(least > 0)) return pairs;

  // A product with the matrix gives the small entries of the vectors found their digits, so that the rest of an
  // orthonormal basis has no rounding of the large values in it. That rest holds the smaller ones.
  const Index n = a.rows();
  const Index left = n - found;
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < j; ++i) a(j, i) = a(i, j);
  }
  Matrix basis{n, n};
  multiply<double>({pairs.vectors.data()}, {a.data()}, n, 0, {basis.data(), found, n});
  orthonormalise(basis.data(), n, n);
  const double* const rest = &basis(0, found);
  Matrix products{n, left};
  multiply<double>({rest}, {a.data()}, n, 0, {products.data(), left, n});
  a = {left, left};
  multiply<double>({rest}, {products.data(), true}, n, 0, {a.data(), left, left});
  products = {0, 0};

  const Eigenpairs smaller = largest_graded_eigenpairs(std::move(a), count - found);
  for (Index j = found; j < count; ++j) pairs.values[j] = std::min(smaller.values[j - found], pairs.values[j - 1]);
  std::copy_n(basis.data(), n * found, pairs.vectors.data());
  multiply<double>({smaller.vectors.data()}, {rest}, left, 0, {&pairs.vectors(0, found), count - found, n});
  return pairs;
}

Matrix orthonormalise(double* a, Index rows, Index columns) {
  const int m = narrow(rows);
  const int n = narrow(columns);
  const std::vector<int> pivots = pivot_rows(a, m, n);
  const auto swap_rows = [&](int direction) {
    const int first = 1;
    LAPACK_dlaswp(&n, a, &m, &first, &n, pivots.data(), &direction);
  };
  swap_rows(1);
  std::vector<double> scales(columns);
  with_workspace("dgeqrf", [&](double* work, const int* size, int* info) {
    LAPACK_dgeqrf(&m, &n, a, &m, scales.data(), work, size, info);
  });
  Matrix r{n, n};
  for (Index j = 0; j < n; ++j) std::copy_n(a + j * rows, j + 1, &r(0, j));
  with_workspace("dorgqr", [&](double* work, const int* size, int* info) {
    LAPACK_dorgqr(&m, &n, &n, a, &m, scales.data(), work, size, info);
  });
  swap_rows(-1);
  return r;
}

}  // namespace metamr::algebra
