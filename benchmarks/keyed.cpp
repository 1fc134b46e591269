#include <string>

#include "workload.hpp"

using namespace metamr;

namespace bench {
namespace {

struct RowByKey {
  Index keys;  ///< a power of two
  bool hot;    ///< nine rows in ten take key 0

  METAMR_HD void operator()(auto& team, const auto& row) const {
    const std::uint64_t bits = random_bits(0, row.index);
    team.emit(hot && bits >> 54U < 922 ? 0 : static_cast<Index>(bits) & (keys - 1), row.x);
  }
};

struct FirstColumn {
  METAMR_HD double operator()(const Row<float>& row) const { return row.x[0]; }
};

void add_keyed(Index keys, Index width, bool hot) {
  const Index rows = (Index{1} << (cluster().space() == Space::device ? 28 : 25)) / std::max<Index>(width, 4);
  add(
      detail::text(hot ? "keyed_hot/" : "keyed/", keys, "x", width), 4.0 * static_cast<double>(rows * width),
      [=] {
        const Rows<float> data = problem<float>(rows, width).records(cluster()).without_targets();
        const MapReduceJob job{RowByKey{keys, hot}, KeyedSum<float>{keys, width}};
        Accumulator total{cluster(), job.reduce()};
        const double seconds = time_calls(cluster(), 1, [&] { job.fold(cluster(), data, NoState{}, total); });
        const MapReduceJob sum{FirstColumn{}, Sum<double>{}};
        const Rows<float> table{.x = total.totals().matrix(), .y = {nullptr, keys, 0}};
        const double error = sum.run(cluster(), table).value() - sum.run(cluster(), data).value();
        expect(std::abs(error) < 1e-3 * std::sqrt(static_cast<double>(rows)), "the sum over the keys");
        return seconds;
      },
      5);
}

/// Adds a row's target to one bin of each column. The bins span `reach` on either side of 0.
struct BinColumns {
  int bins;
  float reach;

  METAMR_HD int bin(float x) const {
    const int nearest = static_cast<int>((x + reach) * (static_cast<float>(bins) / (2 * reach)));
    return nearest < 0 ? 0 : nearest < bins ? nearest : bins - 1;
  }

  METAMR_HD void operator()(auto& team, const auto& row) const {
    for (Index c = 0; c < row.x.size(); ++c) team.emit(c * bins + bin(row.x[c]), row.y);
  }
};

struct TargetInBin {
  BinColumns binning;
  Index column;
  int bin;

  METAMR_HD double operator()(const Row<float>& row) const { return binning.bin(row.x[column]) == bin ? row.y : 0; }
};

/// With `hot`, nine values in ten fall in the two outer bins.
template <class Cell>
void add_histogram(Index columns, int bins, bool hot) {
  const Index rows = Index{1} << (cluster().space() == Space::device ? 22 : 19);
  const BinColumns binning{bins, hot ? 0.17F : 1.74F};
  add(
      detail::text(hot ? "histogram_hot" : "histogram", shape_name<Cell>(rows, columns), "/", bins),
      4.0 * static_cast<double>(rows * (columns + 1)),
      [=] {
        const Rows<float> data = problem<float>(rows, columns).records(cluster());
        const MapReduceJob job{binning, KeyedSum<Cell>{columns * bins}};
        Accumulator total{cluster(), job.reduce()};
        const double seconds = time_calls(cluster(), 1, [&] { job.fold(cluster(), data, NoState{}, total); });
        const auto sums = job.run(cluster(), data);
        for (const auto& [column, bin] : {std::pair<Index, int>{0, 0}, {0, bins / 3}, {columns - 1, bins - 2}}) {
          const MapReduceJob one_bin{TargetInBin{binning, column, bin}, Sum<double>{}};
          const double expected = one_bin.run(cluster(), data).value();
          expect(std::abs(sums.value()[column * bins + bin][0] - expected) < 1e-5 * std::abs(expected), "a bin's sum");
        }
        return seconds;
      },
      5);
}

}  // namespace

void add_benchmarks() {
  for (const auto& [keys, width] :
       {std::pair<Index, Index>{16, 1}, {1024, 1}, {1 << 22, 1}, {8, 32}, {128, 32}, {1 << 16, 32}, {4096, 512}}) {
    for (const bool hot : {false, true}) add_keyed(keys, width, hot);
  }
  for (const bool hot : {false, true}) add_histogram<float>(28, 256, hot);
  add_histogram<double>(28, 256, false);
  add_histogram<float>(100, 64, false);
}

}  // namespace bench
