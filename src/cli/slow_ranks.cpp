#include "cli/slow_ranks.hpp"

#include <charconv>

#include "metamr/core/random.hpp"

namespace metamr::cli {
namespace {

bool skip(std::string_view& text, std::string_view word) {
  if (!text.starts_with(word)) return false;
  text.remove_prefix(word.size());
  return true;
}

template <class T>
bool take(std::string_view& text, T& number, T least, T most = std::numeric_limits<T>::max()) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  return error == std::errc{} && number >= least && number <= most;
}

bool take(std::string_view& text, SlowRanks& entry) {
  constexpr double most_factor = 1000;
  const bool is_drawn = skip(text, "random:");
  if (!(is_drawn ? take(text, entry.count, 1) : take(text, entry.rank.emplace(), 0))) return false;
  if (!skip(text, ":") || !take(text, entry.factor, 1.0, most_factor)) return false;
  if (is_drawn && skip(text, ":") && !take(text, entry.rounds_per_draw, Index{1})) return false;
  if (!skip(text, "@")) return true;
  return take(text, entry.first, Index{1}) && (!skip(text, "-") || take(text, entry.last, entry.first));
}

}  // namespace

std::vector<SlowRanks> slow_ranks_in(std::string_view text) {
  std::vector<SlowRanks> entries;
  do {
    if (!take(text, entries.emplace_back())) return {};
  } while (skip(text, ","));
  return text.empty() ? entries : std::vector<SlowRanks>{};
}

Slowdown slowdown_of(const std::vector<SlowRanks>& entries, int ranks, std::uint64_t seed) {
  if (entries.empty()) return {};
  return [=](int rank, Index round) {
    double factor = 1;
    for (const SlowRanks& entry : entries) {
      if (round < entry.first || round > entry.last) continue;
      const Permutation order{ranks, random_bits(seed, (round - entry.first) / entry.rounds_per_draw)};
      if (entry.rank ? *entry.rank == rank : order[rank] < entry.count) factor *= entry.factor;
    }
    return factor;
  };
}

}  // namespace metamr::cli
