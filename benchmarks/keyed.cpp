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

}  // namespace

void add_benchmarks() {
  for (const auto& [keys, width] :
       {std::pair<Index, Index>{16, 1}, {1024, 1}, {1 << 22, 1}, {8, 32}, {128, 32}, {1 << 16, 32}, {4096, 512}}) {
    for (const bool hot : {false, true}) add_keyed(keys, width, hot);
  }
}

}  // namespace bench
