#include "jobs/kmeans/highest.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <utility>

namespace metamr::kmeans {
namespace {

/// Cuts the range of the values above 0 into stretches, the highest first. The bits of such values order as they do.
class Buckets {
 public:
  explicit Buckets(View<const Indexed<double>> entries) {
    constexpr Index most = 8192;
    double least = HUGE_VAL;
    double greatest = 0;
    for (const Indexed<double>& entry : entries) {
      least = entry.value > 0 && entry.value < least ? entry.value : least;
      greatest = entry.value > greatest ? entry.value : greatest;
    }
    if (greatest == 0) return;
    top_ = std::bit_cast<std::int64_t>(greatest);
    while (of(least) >= std::min(entries.size(), most)) ++shift_;
    size_ = of(least) + 1;
  }

  Index size() const { return size_; }
  Index of(double value) const { return (top_ - std::bit_cast<std::int64_t>(value)) >> shift_; }

 private:
  std::int64_t top_ = 0;
  int shift_ = 0;
  Index size_ = 0;
};

Ranking by_buckets(View<const Indexed<double>> entries, Index count) {
  const Buckets buckets{entries};
  std::vector<Index> places(buckets.size());
  for (const Indexed<double>& entry : entries) {
    if (entry.value > 0) ++places[buckets.of(entry.value)];
  }
  Index used = 0;
  Index total = 0;
  for (; used < buckets.size() && total < count; ++used) total += std::exchange(places[used], total);
  Ranking kept(total);
  for (const Indexed<double>& entry : entries) {
    if (entry.value > 0 && buckets.of(entry.value) < used) kept[places[buckets.of(entry.value)]++] = entry;
  }

  const auto outranks = [](const Indexed<double>& a, const Indexed<double>& b) {
    return a.value != b.value ? a.value > b.value : a.index < b.index;
  };
  for (Index bucket = 0; bucket < used; ++bucket) {
    const auto first = kept.begin() + (bucket > 0 ? places[bucket - 1] : 0);
    const auto end = kept.begin() + std::min(places[bucket], count);
    if (places[bucket] > count) std::nth_element(first, end, kept.end(), outranks);
    std::sort(first, end, outranks);
  }
  kept.resize(std::min(total, count));
  return kept;
}

/// The entries above a value that, by a sample, a few more than `count` exceed.
Ranking likely_highest(View<const Indexed<double>> entries, Index count) {
  constexpr Index sampled = 1024;
  std::vector<double> sample(sampled);
  for (Index i = 0; i < sampled; ++i) {
    const double value = entries[i * entries.size() / sampled].value;
    sample[i] = value > 0 ? value : 0;
  }
  const double expected = static_cast<double>(count * sampled) / static_cast<double>(entries.size());
  const auto bar = sample.begin() + static_cast<Index>(expected + 4 * std::sqrt(expected) + 4);
  std::nth_element(sample.begin(), bar, sample.end(), std::greater{});
  Ranking kept;
  kept.reserve(2 * count);
  for (const Indexed<double>& entry : entries) {
    if (entry.value > *bar) kept.push_back(entry);
  }
  return kept;
}

}  // namespace

// A GPU waits for this, and a plain partial sort would take longer than its pass over all rows.
Ranking highest(View<const Indexed<double>> entries, Index count) {
  if (entries.size() > std::max<Index>(2 * count, 4096)) {
    const Ranking likely = likely_highest(entries, count);
    if (std::ssize(likely) >= count) return by_buckets({likely.data(), std::ssize(likely)}, count);
  }
  return by_buckets(entries, count);
}

std::vector<Index> indices_of(const Ranking& entries) {
  std::vector<Index> indices(entries.size());
  std::ranges::transform(entries, indices.begin(), &Indexed<double>::index);
  return indices;
}

}  // namespace metamr::kmeans
