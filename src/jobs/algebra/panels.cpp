#include "jobs/algebra/panels.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

#include "jobs/algebra/pieces.hpp"
#include "metamr/core/stopwatch.hpp"

// Every LAPACK has the steps of its reductions, but lapack.h leaves them out.
extern "C" {
// NOLINTBEGIN(readability-identifier-naming)
void LAPACK_GLOBAL(dlatrd, DLATRD)(const char* half, const int* size, const int* width, double* a, const int* a_stride,
                                   double* beside, double* scales, double* w, const int* w_stride, std::size_t);
void LAPACK_GLOBAL(dlabrd, DLABRD)(const int* rows, const int* columns, const int* width, double* a,
                                   const int* a_stride, double* diagonal, double* beside, double* q_scales,
                                   double* p_scales, double* x, const int* x_stride, double* y, const int* y_stride);
// NOLINTEND(readability-identifier-naming)
}

namespace metamr::algebra {
namespace {

constexpr int reflector_panel = 64;  // LAPACK applies 32 or fewer one by one
constexpr int elimination_panel = 256;
constexpr int widest_reduction_panel = 32;

/// Begins the next panel of the columns that are left, all of which cost so much, and returns its width.
int begin_panel(int left, double cost, int widest) {
  begin_piece(cost);  // once time is up, a panel is of no use without the others
  return cost <= piece_operations ? left : std::min(widest, left);
}

/// Each column of a reduction reads so many bytes, and a panel's reading is one piece.
int reduction_panel(double bytes) {
  return static_cast<int>(std::clamp<double>(piece_operations / bytes, 8, widest_reduction_panel));
}

/// c −= a·b, where either may be transposed.
void subtract_product(const double* a, CBLAS_TRANSPOSE a_form, int a_stride, const double* b, CBLAS_TRANSPOSE b_form,
                      int b_stride, int depth, Block c) {
  cblas_dgemm(CblasColMajor, a_form, b_form, c.rows, c.columns, depth, -1, a, a_stride, b, b_stride, 1, c.cells,
              c.stride);
}

/// As dormlq.
void apply_lq(const char* side, const char* form, Block reflectors, const double* scales, Block c) {
  with_workspace("dormlq", [&](double* work, const int* size, int* info) {
    LAPACK_dormlq(side, form, &c.rows, &c.columns, &reflectors.rows, reflectors.cells, &reflectors.stride, scales,
                  c.cells, &c.stride, work, size, info);
  });
}

/// As dgelqf, for fewer rows than columns.
std::vector<double> factor_lq(Block a) {
  std::vector<double> scales(a.rows);
  for (int j = 0, width = 0; j < a.rows; j += width) {
    const Block rest = a.from(j, j);
    width = begin_panel(rest.rows, operations(2, rest.columns, rest.rows, rest.rows), reflector_panel);
    with_workspace("dgelqf", [&](double* work, const int* size, int* info) {
      LAPACK_dgelqf(&width, &rest.columns, rest.cells, &a.stride, &scales[j], work, size, info);
    });
    in_pieces(rest.rows - width, operations(4, rest.columns, width), [&](Extent some) {
      apply_lq("R", "T", rest.first_rows(width), &scales[j],
               rest.from(width + narrow(some.first), 0).first_rows(narrow(some.count)));
    });
  }
  return scales;
}

/// As dgebrd leaves a square matrix.
struct Bidiagonal {
  std::vector<double> diagonal;
  std::vector<double> beside;
  std::vector<double> q_scales;
  std::vector<double> p_scales;
  double product_seconds = 0;  ///< of the half of the work that is matrix products
};

Bidiagonal bidiagonalise(Block a) {
  const int n = a.rows;
  const std::vector<double> zeros(n);
  Bidiagonal form{zeros, zeros, zeros, zeros};
  Matrix x{n, widest_reduction_panel};
  Matrix y{n, widest_reduction_panel};
  for (int j = 0, width = 0; j < n; j += width) {
    const Block rest = a.from(j, j);
    const int m = rest.rows;
    width = begin_panel(m, operations(2 * memory_bound, m, m, m), reduction_panel(operations(16, m, m)));
    if (width == m) {
      with_workspace("dgebrd", [&](double* work, const int* size, int* info) {
        LAPACK_dgebrd(&m, &m, rest.cells, &a.stride, &form.diagonal[j], &form.beside[j], &form.q_scales[j],
                      &form.p_scales[j], work, size, info);
      });
      break;
    }
    LAPACK_GLOBAL(dlabrd, DLABRD)
    (&m, &m, &width, rest.cells, &a.stride, &form.diagonal[j], &form.beside[j], &form.q_scales[j], &form.p_scales[j],
     x.data(), &n, y.data(), &n);
    const Stopwatch clock;
    const Block later = rest.from(width, width);
    subtract_product(rest.at(width, 0), CblasNoTrans, a.stride, &y(width, 0), CblasTrans, n, width, later);
    subtract_product(&x(width, 0), CblasNoTrans, n, rest.at(0, width), CblasNoTrans, a.stride, width, later);
    form.product_seconds += clock.seconds();
  }
  return form;
}

}  // namespace

bool factor_cholesky(Block a) {
  for (int j = 0, width = 0; j < a.rows; j += width) {
    const Block rest = a.from(j, j);
    width = begin_panel(rest.rows, operations(1.0 / 3, rest.rows, rest.rows, rest.rows), elimination_panel);
    int info = 0;
    LAPACK_dpotrf("U", &width, rest.cells, &a.stride, &info);
    if (info != 0) return false;
    if (width == rest.rows) break;
    const Block beside = rest.from(0, width).first_rows(width);
    const Block later = rest.from(width, width);
    solve_triangle("U", "T", rest.cells, a.stride, beside);
    in_pieces(later.columns, operations(2, later.rows, width), [&](Extent some) {
      const double* const own = beside.at(0, some.first);
      const Block above{later.at(0, some.first), narrow(some.first), narrow(some.count), a.stride};
      subtract_product(beside.cells, CblasTrans, a.stride, own, CblasNoTrans, a.stride, width, above);
      cblas_dsyrk(CblasColMajor, CblasUpper, CblasTrans, above.columns, width, -1, own, a.stride, 1,
                  later.at(some.first, some.first), a.stride);
    });
  }
  return true;
}

void solve_triangle(const char* half, const char* form, const double* triangle, int stride, Block b) {
  in_pieces(b.columns, operations(1, b.rows, b.rows), [&](Extent some) {
    const int sides = narrow(some.count);
    int info = 0;
    LAPACK_dtrtrs(half, form, "N", &b.rows, &sides, triangle, &stride, b.at(0, some.first), &b.stride, &info);
    check_lapack(info, "dtrtrs");
  });
}

std::vector<int> pivot_rows(Block a) {
  std::vector<int> pivots(a.columns);
  for (int j = 0, width = 0; j < a.columns; j += width) {
    const Block rest = a.from(j, j);
    width = begin_panel(rest.columns, operations(1, rest.rows, rest.columns, rest.columns), elimination_panel);
    int info = 0;
    LAPACK_dgetrf(&rest.rows, &width, rest.cells, &a.stride, &pivots[j], &info);
    check_lapack(std::min(info, 0), "dgetrf");
    in_pieces(rest.columns - width, operations(2, rest.rows, width), [&](Extent some) {
      const Block own = rest.from(0, width + narrow(some.first)).first_columns(narrow(some.count));
      const int one = 1;
      LAPACK_dlaswp(&own.columns, own.cells, &a.stride, &one, &width, &pivots[j], &one);
      cblas_dtrsm(CblasColMajor, CblasLeft, CblasLower, CblasNoTrans, CblasUnit, width, own.columns, 1, rest.cells,
                  a.stride, own.cells, a.stride);
      subtract_product(rest.at(width, 0), CblasNoTrans, a.stride, own.cells, CblasNoTrans, a.stride, width,
                       own.from(width, 0));
    });
    for (int i = j; i < j + width; ++i) pivots[i] += j;
  }
  return pivots;
}

std::vector<double> factor_qr(Block a) {
  std::vector<double> scales(a.columns);
  for (int j = 0, width = 0; j < a.columns; j += width) {
    const Block rest = a.from(j, j);
    width = begin_panel(rest.columns, operations(2, rest.rows, rest.columns, rest.columns), reflector_panel);
    with_workspace("dgeqrf", [&](double* work, const int* size, int* info) {
      LAPACK_dgeqrf(&rest.rows, &width, rest.cells, &a.stride, &scales[j], work, size, info);
    });
    if (width < rest.columns) apply_q("T", rest.first_columns(width), &scales[j], rest.from(0, width));
  }
  return scales;
}

void apply_q(const char* form, Block reflectors, const double* scales, Block c) {
  in_pieces(c.columns, operations(4, c.rows, reflectors.columns), [&](Extent some) {
    const int columns = narrow(some.count);
    with_workspace("dormqr", [&](double* work, const int* size, int* info) {
      LAPACK_dormqr("L", form, &c.rows, &columns, &reflectors.columns, reflectors.cells, &reflectors.stride, scales,
                    c.at(0, some.first), &c.stride, work, size, info);
    });
  });
}

void apply_q_from_right(Block reflectors, const double* scales, Block c) {
  in_pieces(c.rows, operations(4, c.columns, reflectors.columns), [&](Extent some) {
    const int rows = narrow(some.count);
    with_workspace("dormqr", [&](double* work, const int* size, int* info) {
      LAPACK_dormqr("R", "N", &rows, &c.columns, &reflectors.columns, reflectors.cells, &reflectors.stride, scales,
                    c.at(some.first, 0), &c.stride, work, size, info);
    });
  });
}

void form_q(Block a, const double* scales) {
  const bool is_one_piece = operations(2, a.rows, a.columns, a.columns) <= piece_operations;
  for (int end = a.columns, width = 0; end > 0; end -= width) {
    width = is_one_piece ? end : std::min(reflector_panel, end);
    const int j = end - width;
    const Block rest = a.from(j, j);
    if (end < a.columns) apply_q("N", rest.first_columns(width), scales + j, rest.from(0, width));
    begin_piece(operations(2, rest.rows, width, width));
    with_workspace("dorgqr", [&](double* work, const int* size, int* info) {
      LAPACK_dorgqr(&rest.rows, &width, &width, rest.cells, &a.stride, scales + j, work, size, info);
    });
    for (int column = j; column < end; ++column) std::fill_n(a.at(0, column), j, 0.0);
  }
}

void least_squares_by_panels(Block a, Block b) {
  if (a.rows >= a.columns) {
    const std::vector<double> scales = factor_qr(a);
    apply_q("T", a, scales.data(), b.first_rows(a.rows));
    return solve_triangle("U", "N", a.cells, a.stride, b.first_rows(a.columns));
  }
  const std::vector<double> scales = factor_lq(a);
  solve_triangle("L", "N", a.cells, a.stride, b.first_rows(a.rows));
  for (int t = 0; t < b.columns; ++t) std::fill_n(b.at(a.rows, t), a.columns - a.rows, 0.0);
  in_pieces(b.columns, operations(4, a.rows, a.columns), [&](Extent some) {
    apply_lq("L", "T", a, scales.data(), {b.at(0, some.first), a.columns, narrow(some.count), b.stride});
  });
}

void tridiagonalise(Block a, double* diagonal, double* beside, double* scales) {
  Matrix w{0, 0};
  for (int m = a.rows, width = 0; m > 0; m -= width) {
    width = begin_panel(m, operations(memory_bound, m, m, m), reduction_panel(operations(4, m, m)));
    if (width == m) {
      return with_workspace("dsytrd", [&](double* work, const int* size, int* info) {
        LAPACK_dsytrd("U", &m, a.cells, &a.stride, diagonal, beside, scales, work, size, info);
      });
    }
    if (w.rows() == 0) w = {a.rows, widest_reduction_panel};
    LAPACK_GLOBAL(dlatrd, DLATRD)("U", &m, &width, a.cells, &a.stride, beside, scales, w.data(), &a.rows, 1);
    const int first = m - width;
    cblas_dsyr2k(CblasColMajor, CblasUpper, CblasNoTrans, first, width, -1, a.at(0, first), a.stride, w.data(), a.rows,
                 1, a.cells, a.stride);
    for (int j = first; j < m; ++j) diagonal[j] = *a.at(j, j);
  }
}

Svd svd_by_panels(Matrix a) {
  const int n = narrow(a.rows());
  if (!std::all_of(a.data(), a.data() + Index{n} * n, [](double cell) { return std::isfinite(cell); })) {
    detail::fail("a matrix with a value that is not finite has no SVD");
  }
  Bidiagonal form = bidiagonalise(block_of(a));

  // This step cannot be divided. It takes about as long as the products so far.
  begin_piece(operations(2, n, n, n), form.product_seconds);
  Svd result{{n, n}, std::move(form.diagonal), {n, n}};
  std::vector<double> doubles(narrow((3 * Index{n} + 4) * n));
  std::vector<int> integers(8 * result.values.size());
  int status = 0;
  LAPACK_dbdsdc("U", "I", &n, result.values.data(), form.beside.data(), result.u.data(), &n, result.v_transposed.data(),
                &n, nullptr, nullptr, doubles.data(), integers.data(), &status);
  check_lapack(status, "dbdsdc");

  apply_q("N", block_of(a), form.q_scales.data(), block_of(result.u));
  in_pieces(n, operations(2, n, n), [&](Extent some) {
    apply_lq("R", "N", {&a(0, 1), n - 1, n - 1, n}, form.p_scales.data(),
             {&result.v_transposed(some.first, 1), narrow(some.count), n - 1, n});
  });
  return result;
}

}  // namespace metamr::algebra
