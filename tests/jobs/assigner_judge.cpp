#include "assigner_judge.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <span>

namespace test {
namespace {

/// Judges one round. Each check throws an Error at the first fault.
class Judge {
 public:
  Judge(const Trial& trial, const Round& round) : trial_(trial), round_(round) {}

  void check_labels(const std::vector<Label>& labels) const {
    std::vector<double> by_column(round_.centers.size());
    for (Index j = 0; j < trial_.clusters; ++j) {
      for (Index c = 0; c < trial_.columns; ++c) by_column[c * trial_.clusters + j] = center(j)[c];
    }
    const bool centers_are_finite = is_finite({round_.centers.data(), std::ssize(round_.centers)});
    std::vector<double> squares(trial_.clusters);
    for (Index i = 0; i < trial_.rows; ++i) {
      const Label label = labels[i];
      if (label < 0 || label >= trial_.clusters) fail("row ", i, " has the label ", label, ", which is out of range");
      if (!centers_are_finite || !is_finite(row(i))) continue;
      std::ranges::fill(squares, 0);
      for (Index c = 0; c < trial_.columns; ++c) {
        const double value = row(i)[c];
        const double* const column = &by_column[c * trial_.clusters];
        for (Index j = 0; j < trial_.clusters; ++j) squares[j] += (value - column[j]) * (value - column[j]);
      }
      const Index best = std::ranges::min_element(squares) - squares.begin();
      if (label == best) continue;
      const bool order_of_sum_decides = squares[label] <= squares[best] * (1 + rounding(trial_.columns));
      if (order_of_sum_decides && !trial_.sums_exactly && !repeats_earlier_center(label)) continue;
      fail("row ", i, " has the label ", label, " at the square ", squares[label], ", not ", best, " at ",
           squares[best]);
    }
  }

  void check_changes(const std::vector<Label>& before, const Outcome& outcome) const {
    std::vector<Cell> sums(outcome.sums.size());
    std::vector<Cell> weights(trial_.clusters);
    std::vector<Cell> squares(trial_.clusters);
    std::vector<Index> members(trial_.clusters);
    std::vector<Index> arrivals(trial_.clusters);
    const auto move = [&](Index i, Label label, double weight) {
      double square = 0;
      for (Index c = 0; c < trial_.columns; ++c) {
        sums[label * trial_.columns + c].add(weight * (row(i)[c] - center(label)[c]));
        square += (row(i)[c] - center(label)[c]) * (row(i)[c] - center(label)[c]);
      }
      weights[label].add(weight);
      squares[label].add(weight * square);
      members[label] += weight > 0 ? 1 : (weight < 0 ? -1 : 0);
      arrivals[label] += weight > 0 ? 1 : 0;
    };
    for (Index i = 0; round_.tallies && i < trial_.rows; ++i) {
      if (!before.empty() && before[i] == outcome.labels[i]) continue;
      const double weight = trial_.weights.empty() ? 1 : trial_.weights[i];
      if (!before.empty()) move(i, before[i], -weight);
      move(i, outcome.labels[i], weight);
    }
    for (Index j = 0; j < trial_.clusters; ++j) {
      const Mass& mass = outcome.masses[j];
      if (mass.members != members[j] || mass.arrivals != arrivals[j]) {
        fail("cluster ", j, " gains ", mass.members, " members by ", mass.arrivals, " arrivals, not ", members[j],
             " by ", arrivals[j]);
      }
      compare(mass.weight, weights[j], j, "weight");
      compare(mass.squares, squares[j], j, "squares");
      for (Index c = 0; c < trial_.columns; ++c) {
        compare(outcome.sums[j * trial_.columns + c], sums[j * trial_.columns + c], j, "sum in column ", c);
      }
    }
  }

  static void check_same_bits(const Outcome& plain, const Outcome& skipping) {
    if (const Index i = first_difference(plain.labels, skipping.labels); i >= 0) {
      fail("row ", i, " has the label ", skipping.labels[i], " with skipping, and ", plain.labels[i], " without");
    }
    if (const Index i = first_difference(plain.sums, skipping.sums); i >= 0) {
      fail("cell ", i, " of the sums is ", skipping.sums[i], " with skipping, and ", plain.sums[i], " without");
    }
    if (const Index j = first_difference(plain.masses, skipping.masses); j >= 0) {
      fail("skipping changes the bits of the mass of cluster ", j);
    }
  }

 private:
  using Values = metamr::View<const double>;

  struct Cell {
    double sum = 0;
    double magnitude = 0;
    Index terms = 0;

    void add(double term) { *this = {sum + term, magnitude + std::abs(term), terms + 1}; }
  };

  template <class... Pieces>
  [[noreturn]] static void fail(const Pieces&... pieces) {
    metamr::detail::fail(std::setprecision(17), pieces...);
  }

  /// How far two orders of summing this many rounded terms can differ, over the terms' magnitude.
  static double rounding(Index terms) { return static_cast<double>(terms + 3) * 0x1p-52; }

  static bool is_finite(Values values) {
    return std::all_of(values.begin(), values.end(), [](double value) { return std::isfinite(value); });
  }

  template <class T>
  static Index first_difference(const std::vector<T>& a, const std::vector<T>& b) {
    for (Index i = 0; i < std::ssize(a); ++i) {
      if (!std::ranges::equal(std::as_bytes(std::span{&a[i], 1}), std::as_bytes(std::span{&b[i], 1}))) return i;
    }
    return -1;
  }

  template <class... Name>
  void compare(double actual, const Cell& expected, Index cluster, const Name&... name) const {
    if (!std::isfinite(expected.magnitude)) return;
    if (std::abs(actual - expected.sum) <= rounding(expected.terms + trial_.columns) * expected.magnitude) return;
    fail("the ", name..., " of cluster ", cluster, " changes by ", actual, ", not ", expected.sum);
  }

  bool repeats_earlier_center(Label label) const {
    for (Index j = 0; j < label; ++j) {
      if (std::ranges::equal(center(j), center(label))) return true;
    }
    return false;
  }

  Values row(Index i) const { return {&trial_.x[i * trial_.columns], trial_.columns}; }
  Values center(Index j) const { return {&round_.centers[j * trial_.columns], trial_.columns}; }

  const Trial& trial_;
  const Round& round_;
};

}  // namespace

void check_round(const Trial& trial, const Round& round, const std::vector<Label>& before, const Outcome& outcome) {
  const Judge judge{trial, round};
  judge.check_labels(outcome.labels);
  judge.check_changes(before, outcome);
}

void check_same_bits(const Outcome& plain, const Outcome& skipping) { Judge::check_same_bits(plain, skipping); }

}  // namespace test
