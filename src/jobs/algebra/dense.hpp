#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "metamr/core/view.hpp"

// Small dense algebra on the host, through BLAS and LAPACK. Matrices are column-major here.

namespace metamr::algebra {

class Matrix {
 public:
  Matrix(Index rows, Index columns)
      : rows_(rows), columns_(columns), cells_(static_cast<std::size_t>(rows * columns)) {}

  Index rows() const { return rows_; }
  Index columns() const { return columns_; }
  double* data() { return cells_.data(); }
  const double* data() const { return cells_.data(); }
  double& operator()(Index row, Index column) { return data()[column * rows_ + row]; }
  double operator()(Index row, Index column) const { return data()[column * rows_ + row]; }

  /// Removes so many rows and columns, at least one, in place.
  void drop_first(Index count);

 private:
  /// The CPU level's memory. Its huge pages matter, as first touching small ones costs more than most work on them.
  static void* allocate_bytes(Index bytes);
  static void release(void* block);

  template <class T>
  struct Allocator {
    using value_type = T;

    T* allocate(std::size_t count) { return static_cast<T*>(allocate_bytes(static_cast<Index>(count * sizeof(T)))); }
    void deallocate(T* block, std::size_t /*count*/) { release(block); }
    bool operator==(const Allocator&) const = default;
  };

  Index rows_;
  Index columns_;
  std::vector<double, Allocator<double>> cells_;
};

/// Holds BLAS to a thread count for as long as it lives.
class BlasThreads {
 public:
  explicit BlasThreads(int threads);
  BlasThreads(const BlasThreads&) = delete;
  BlasThreads& operator=(const BlasThreads&) = delete;
  ~BlasThreads();

 private:
  int openmp_before_;
  int blas_before_ = 0;
};

/// Adds A·Aᵀ to the upper triangle of `gram`, for A of `size` × `count`.
void add_outer_products(const double* a, Index size, Index count, double* gram);

/// Writes a·x, for the symmetric matrix whose upper triangle is given.
void symmetric_multiply(const Matrix& a, const double* x, double* product);

/// A row-major matrix, or its transpose.
template <class T>
struct Factor {
  const T* cells;
  bool transposed = false;
};

/// c = a·b + keep·c, for dense row-major matrices. The factors have `depth` columns and rows.
template <class T>
void multiply(Factor<T> a, Factor<T> b, Index depth, T keep, MatrixView<T> c);

/// Replaces the upper triangle `r` with the R factor of r stacked on `block`, which has `rows` rows and is overwritten.
/// The last `triangular_rows` of the block are upper triangular.
void stack_qr(double* r, Index size, double* block, Index rows, Index triangular_rows);

/// Factors the upper triangle in place. False if the matrix is not positive definite.
bool cholesky(Matrix& a);
void cholesky_solve(const Matrix& factor, Matrix& b);

/// These overwrite b with R⁻¹·b and with R·b, for R upper triangular, or for its transpose.
void triangular_solve(const Matrix& r, Matrix& b, bool transposed = false);
void triangular_multiply(const Matrix& r, Matrix& b, bool transposed = false);

/// Overwrites dense, row-major `rows` with rows·R⁻¹.
void solve_rows(const double* r, MatrixView<double> rows);

/// For the first `rows` of a, which have full rank and are overwritten. Of the x that minimise ‖a·x - b‖, puts the
/// shortest in the first rows of b, which must have room for both.
void least_squares(Matrix& a, Index rows, Matrix& b);

/// Without overflow or underflow of the squares.
double norm(const double* values, Index count);

struct PivotedQr {
  Matrix factors;              ///< R, above the reflectors
  std::vector<double> scales;  ///< of the reflectors
  std::vector<int> order;      ///< the source of each column
};

PivotedQr pivoted_qr(Matrix a);

/// Applies the first reflectors, as the factorisation did, to `columns` of c that are `stride` apart.
void reflect(PivotedQr& qr, Index reflectors, double* c, Index stride, Index columns);

struct Svd {
  Matrix u;
  std::vector<double> values;  ///< falling
  Matrix v_transposed;
};

/// Of a square matrix.
Svd svd(Matrix a);

/// Of an upper triangle. An estimate from below, by power iteration.
double largest_singular_value(const Matrix& r);

struct SingularPairs {
  std::vector<double> values;  ///< falling
  Matrix v_transposed;         ///< a row for each
};

/// Of an upper triangle with no 0 on its diagonal, by inverse iteration. The values are estimates from above: exact if
/// far below all that are left out, and otherwise within a small factor. Nothing if one is below about 1e-20.
std::optional<SingularPairs> smallest_singular_pairs(const Matrix& r, Index count);

struct Eigenpairs {
  std::vector<double> values;  ///< falling
  Matrix vectors;              ///< a column for each
};

/// Of the symmetric matrix whose upper triangle is given.
Eigenpairs largest_eigenpairs(Matrix a, Index count);

/// The same by a few steps of Lanczos's method, which are far quicker. Nothing unless they prove as accurate: that
/// takes a large matrix, few values, and gaps between these.
std::optional<Eigenpairs> separated_eigenpairs(const Matrix& a, Index count, Index most_steps);

/// Those are accurate down to this share of the largest.
inline constexpr double resolved_share = 1e-6;

using EigenSolver = std::function<Eigenpairs(const Matrix& a, Index count)>;

/// The same for a positive semi-definite matrix whose diagonal may span any orders of magnitude. It solves again for
/// the values below that share, and so keeps their digits.
Eigenpairs largest_graded_eigenpairs(Matrix a, Index count, const EigenSolver& solve);

/// For work that is out of time: orthonormal vectors and their Rayleigh quotients, as near to the largest eigenpairs of
/// a positive semi-definite matrix as one piece of work gets. See pieces.hpp.
Eigenpairs eigenpairs_in_a_piece(const Matrix& a, Index count);

/// Likewise, overwrites b with a⁻¹·b or comes near it, for an upper triangle with a diagonal of about 1. False if the
/// matrix proves not to be positive definite.
bool solve_in_a_piece(Matrix a, Matrix& b);

/// Replaces a matrix of any rank, and no more columns than rows, with the Q of its QR factorisation. Returns R.
/// Rows may differ in scale by any factor.
Matrix orthonormalise(double* a, Index rows, Index columns);

/// The shortest x that meets the first `rank` equations of a·x = b, which must be independent. Columns of any scales
/// get an accurate x: once all but `noise[j]` of column j lies in the span of larger ones, it counts as dependent on
/// them, so that its rounding cannot stand in for a small column.
Matrix least_norm(Matrix a, Matrix b, Index rank, std::vector<double> noise);

/// The projection of each column of x on the rows of a, which must be independent. `noise` is as above.
Matrix project_on_rows(Matrix a, const Matrix& x, std::vector<double> noise);

}  // namespace metamr::algebra
