#include <algorithm>
#include <array>
#include <cmath>

#include "jobs/kmeans/highest.hpp"
#include "metamr/core/random.hpp"
#include "support/catch.hpp"

using metamr::Index;
using metamr::kmeans::Ranking;

TEST_CASE("The highest entries are those of a stable sort, among ties and values of any size", "[kmeans][cpu]") {
  const std::array<double, 8> odd{0, -1, NAN, HUGE_VAL, 5e-324, 1e300, 1, 1};
  const Index size = GENERATE(0, 1, 2, 9, 20011);
  const double odd_share = GENERATE(0.0, 0.1, 1.0);
  Ranking entries;
  for (Index i = 0; i < size; ++i) {
    const bool is_odd = metamr::random_uniform(1, i) < odd_share;
    entries.push_back({is_odd ? odd[metamr::random_bits(2, i) % odd.size()] : 1 / metamr::random_uniform(3, i), i});
  }
  Ranking sorted = entries;
  std::erase_if(sorted, [](const auto& entry) { return !(entry.value > 0); });
  std::stable_sort(sorted.begin(), sorted.end(), [](const auto& a, const auto& b) { return a.value > b.value; });
  std::ranges::reverse(entries);
  for (const Index count : {size + 1, size / 2, size / 7, Index{1}, Index{0}}) {
    const Ranking expected(sorted.begin(), sorted.begin() + std::min(count, std::ssize(sorted)));
    CHECK(metamr::kmeans::indices_of(metamr::kmeans::highest({entries.data(), size}, count)) ==
          metamr::kmeans::indices_of(expected));
  }
}
