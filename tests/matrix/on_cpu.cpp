// What only the CPU's route has: its threads' ways of sharing the totals, and its lanes for short rows.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "metamr/cpu/cpu.hpp"
#include "support/sparse_table.hpp"
#include "support/typed_level.hpp"

using namespace metamr;

namespace {

/// Sums of these are exact in any order.
std::vector<float> small_whole_numbers(Index count, std::uint64_t seed) {
  std::vector<float> values(count);
  for (Index i = 0; i < count; ++i) values[i] = static_cast<float>(random_bits(seed, i) % 5) - 2;
  return values;
}

struct WholeWeights {
  View<const float> weights;

  void operator()(auto& team, const auto& row, const auto& scores) const {
    const Index k = scores.size();
    if (row.index % 4 < 2) team.emit(weights.slice({row.index % k, k}));
    if (row.index % 4 == 2) team.emit(row.index * 7 % k, 3);
    team.emit(part<4>, team.sum(cast<double>(scores)));
    team.emit(part<5>, row.index % 3, 1);
  }
};

/// Every other centre has scales of 0, which makes it near to any point; the rest are far.
template <class Records>
void check_any_thread_count_agrees(const Records& rows, Index k) {
  const Index d = rows.x.columns();
  const std::vector<float> weights = small_whole_numbers(2 * k, 1);
  const std::vector<float> centres = small_whole_numbers(k * d, 2);
  std::vector<float> scales(k * d);
  for (Index j = 1; j < k; j += 2) std::fill_n(scales.begin() + j * d, d, 1.0F);
  const ScoreModel<float> model{
      .matrix = {centres.data(), k, d}, .scales = {scales.data(), k, d}, .origins = {centres.data(), k, d}};
  const MapReduceJob job{Scored{ScaledDistances{model}, WholeWeights{{weights.data(), 2 * k}}},
                         Several{WeightedRows<double>{k, d}, WeightedSquares<double>{k, d}, WeightSums<double>{k},
                                 WeightProducts<double>{k, k}, Sum<double>{}, KeyedSum<Index>{3}}};
  const auto alone = job.run(Cpu{{.threads = 1}}, rows);
  const auto together = job.run(Cpu{{.threads = 7}}, rows);
  const auto agree = [&](auto i, Index cells) {
    return std::equal(alone[i].data(), alone[i].data() + cells, together[i].data());
  };
  INFO(rows.size() << " x " << d << ", k " << k);
  CHECK(agree(part<0>, k * d));
  CHECK(agree(part<1>, k * d));
  CHECK(agree(part<2>, k));
  CHECK(agree(part<3>, k * k));
  CHECK(alone[part<4>] == together[part<4>]);
  CHECK(agree(part<5>, 3));
  CHECK(std::accumulate(alone[part<5>].data(), alone[part<5>].data() + 3, Index{0}) == rows.size());
}

}  // namespace

TEST_CASE("threads give the same totals of dense rows, in tables of their own or in one", "[once]") {
  // Own tables; one table cut by columns; one cut by centres, with a last step that only some threads have rows for.
  for (const auto& [rows, k, d] : {std::array<Index, 3>{9001, 19, 21}, {45, 18, 37'001}, {7 * 252 + 3, 1101, 3}}) {
    const std::vector<float> x = small_whole_numbers(rows * d, 3);
    check_any_thread_count_agrees(Rows<float>{.x = {x.data(), rows, d}, .y = {nullptr, rows, 0}}, k);
  }
}

TEST_CASE("threads give the same totals of sparse rows, however few columns those use", "[once]") {
  for (const auto& [rows, k, d] : {std::array<Index, 3>{9001, 2, 50}, {5001, 21, 9001}, {3001, 1, 20'000}}) {
    auto table = test::SparseTable<float>::random(rows, d, 5);
    table.values = small_whole_numbers(std::ssize(table.values), 3);
    check_any_thread_count_agrees(SparseRows<float>{.x = table.view(), .y = {nullptr, rows, 0}}, k);
  }
}

TEMPLATE_TEST_CASE_SIG("lanes for short rows take each element once at any length", "[once]",
                       ((class T, int Bytes), T, Bytes), (float, 32), (double, 16), (float, 64), (double, 64)) {
  const detail::ShortRowLanes<Bytes> lanes;
  for (Index length = 1; length < 1100; length += length < 40 ? 1 : 151) {
    std::vector<T> values(length);
    std::iota(values.begin(), values.end(), 0);
    const View<T> row{values.data(), length};
    lanes.assign(row, row + 1);
    CHECK(lanes.fold(Sum<T>{}, row) == static_cast<T>(length * (length + 1)) / 2);
    CHECK(lanes.fold(Max<T>{}, -row) == -1);
    CHECK(lanes.fold(Min<T>{}, -row) == static_cast<T>(-length));
    values[length * 5 / 7] = NAN;
    CHECK(std::isnan(lanes.fold(Min<T>{}, row)));
    CHECK(std::isnan(lanes.fold(Max<T>{}, row)));
  }
}
