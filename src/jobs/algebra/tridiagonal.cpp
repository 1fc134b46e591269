#include "jobs/algebra/tridiagonal.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "jobs/algebra/lapack.hpp"

namespace metamr::algebra {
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

Eigenpairs largest_eigenpairs(std::vector<double> diagonal, std::vector<double> beside, Index count) {
  const int n = narrow(std::ssize(diagonal));
  beside.back() = 0;
  Tridiagonal reduced{std::move(diagonal), std::move(beside)};
  double bound = std::numeric_limits<double>::min();
  for (int i = 0; i < n; ++i)
    bound = std::max(bound, std::fabs(reduced.diagonal[i]) + 2 * std::fabs(reduced.beside[i]));
  bound = std::ldexp(4.0, std::ilogb(bound));
  for (int i = 0; i < n; ++i) reduced.diagonal[i] /= bound, reduced.beside[i] /= bound;

  Eigenpairs pairs = reduced.largest(count);
  for (double& value : pairs.values) value *= bound;
  std::ranges::reverse(pairs.values);
  for (Index j = 0; j < count / 2; ++j) {
    std::swap_ranges(&pairs.vectors(0, j), &pairs.vectors(0, j) + n, &pairs.vectors(0, count - 1 - j));
  }
  return pairs;
}

}  // namespace metamr::algebra
