#include "jobs/kmeans/greedy_steps.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "jobs/kmeans/cpu/row_loops.hpp"
#include "metamr/core/random.hpp"

namespace metamr::kmeans {
namespace {

/// Draws rows by their masses. The sums are kept in blocks, as a step changes few of them, and are alike on any
/// processor.
class MassDraw {
 public:
  explicit MassDraw(Index rows)
      : ends_(rows), is_stale_(divide_up(rows, block), true), starts_(divide_up(rows, block) + 1) {}

  void note_change(Index row) { is_stale_[row / block] = true; }

  /// Returns the total.
  template <class Mass>
  double refresh(const Mass& mass) {
    for (Index b = 0; b < std::ssize(is_stale_); ++b) {
      const Index end = std::min((b + 1) * block, std::ssize(ends_));
      if (is_stale_[b]) {
        double sum = 0;
        for (Index i = b * block; i < end; ++i) ends_[i] = sum += mass(i);
        is_stale_[b] = false;
      }
      starts_[b + 1] = starts_[b] + ends_[end - 1];
    }
    return starts_.back();
  }

  /// For a spot above 0, and at most the total.
  Index row_at(double spot) const {
    const Index b = std::ranges::lower_bound(starts_, spot) - starts_.begin() - 1;
    Index row = b * block;
    while (starts_[b] + ends_[row] < spot) ++row;
    return row;
  }

 private:
  static constexpr Index block = 16;

  std::vector<double> ends_;  ///< of each row's stretch, from its block's start
  std::vector<bool> is_stale_;
  std::vector<double> starts_;
};

/// What a centre at a row would gain. It soon brings only a few rows nearer, and those are then listed, so that the
/// table is read about once.
class Gains {
 public:
  Gains(MatrixView<const double> table, Field& field) : table_(table), field_(field), lists_(table.rows(), unlisted) {}

  double of(Index row) {
    if (!is_listed(row)) list_if_few(row);
    const double* const weights = field_.weights.data();
    const double* const before = field_.before.data();
    const auto gain = [=](Index i, double square) { return weights[i] * detail::greater(before[i] - square, 0.0); };
    double sum = 0;
    if (is_listed(row)) {
      for (const Indexed<double>& near : list_of(row)) sum += gain(near.index, near.value);
    } else {
      with_widest_vectors([&, squares = table_[row].data()](auto bytes) {
        sum = cpu::sum_of<bytes()>(table_.rows(), [=](Index i) { return gain(i, squares[i]); });
      });
    }
    return sum;
  }

  void place_center(Index row, MassDraw& draw) {
    const auto meet = [&](Index i, double square) {
      field_.before[i] = std::min(field_.before[i], square);
      draw.note_change(i);
    };
    if (is_listed(row)) {
      for (const Indexed<double>& near : list_of(row)) meet(near.index, near.value);
    } else {
      for (Index i = 0; i < table_.rows(); ++i) meet(i, table_[row][i]);
    }
  }

 private:
  static constexpr Extent unlisted{-1, 0};
  static constexpr Index longest_list = 32;

  bool is_listed(Index row) const { return lists_[row].first >= 0; }
  View<const Indexed<double>> list_of(Index row) const {
    return {entries_.data() + lists_[row].first, lists_[row].count};
  }

  void list_if_few(Index row) {
    const double* const squares = table_[row].data();
    const double* const before = field_.before.data();
    const auto is_nearer = [=](Index i) { return squares[i] < before[i] ? 1.0 : 0.0; };
    Index left = 0;
    with_widest_vectors([&](auto bytes) { left = static_cast<Index>(cpu::sum_of<bytes()>(table_.rows(), is_nearer)); });
    if (left > longest_list) return;
    lists_[row] = {std::ssize(entries_), left};
    for (Index i = 0; left > 0; ++i, --left) {
      while (!(squares[i] < before[i])) ++i;
      entries_.push_back({squares[i], i});
    }
  }

  MatrixView<const double> table_;
  Field& field_;
  std::vector<Extent> lists_;  ///< of each row, within the entries
  std::vector<Indexed<double>> entries_;
};

}  // namespace

std::vector<Index> one_by_one(MatrixView<const double> table, Field field, Index count, Index width,
                              std::uint64_t seed) {
  MassDraw draw{table.rows()};
  Gains gains{table, field};
  std::vector<Index> tried_in(table.rows(), -1);  // many trials of a step draw the same row
  std::vector<Indexed<double>> trials;
  std::vector<Index> chosen;
  for (Index step = 0; step < count; ++step) {
    const bool is_first = step == 0 && field.before.front() == HUGE_VAL;
    const double cost = draw.refresh([&](Index i) { return field.weights[i] * (is_first ? 1 : field.before[i]); });
    if (!(cost > 0 && std::isfinite(cost))) break;
    trials.clear();
    for (Index t = 0; t < (is_first ? 1 : width); ++t) {
      const double share = 1 - random_uniform(seed, static_cast<std::uint64_t>(step * width + t));
      const Index row = draw.row_at(std::max(share * cost, std::numeric_limits<double>::denorm_min()));
      if (std::exchange(tried_in[row], step) != step) trials.push_back({is_first ? 0 : gains.of(row), row});
    }
    // Gains that are equal but for rounding are common, and the choice must not hang on the processor.
    const double rounding = 0x1p-36 * cost;
    const double most = std::ranges::max(trials, {}, &Indexed<double>::value).value;
    if (step > 0 && most + rounding < field.least_gain) break;
    chosen.push_back(std::ranges::find_if(trials, [&](auto trial) { return !(trial.value < most - rounding); })->index);
    gains.place_center(chosen.back(), draw);
  }
  return chosen;
}

}  // namespace metamr::kmeans
