#include "metamr/core/courier.hpp"

#include <algorithm>
#include <bit>

#include "core/joiners.hpp"
#include "exchange/array_sum.hpp"
#include "exchange/exchange_clock.hpp"
#include "metamr/detail/job/layout.hpp"

namespace metamr {

using detail::Joiner;

namespace {

void copy_part(const Level& level, const std::byte* own, std::byte* table, Space space, Extent part) {
  if (own == table) return;
  if (space == Space::device) return level.backend().copy(table + part.first, own + part.first, part.count);
  std::copy_n(own + part.first, part.count, table + part.first);
}

}  // namespace

Courier::Courier(const ExchangeOptions& options) : options_(options) { detail::check_options(options); }

Courier::~Courier() = default;

bool detail::is_plain(const Courier& courier) {
  return courier.options_.route == Route::dense && !courier.options_.is_lossy();
}

Header detail::carry(Courier& courier, const Level& level, Header header, const std::byte* own, std::byte* table,
                     Space space, const Joiner& joiner) {
  const Joiner::Layout layout = joiner.layout();
  if (detail::is_packed(courier.options_)) {
    if (!layout.additive) detail::fail("a sparse exchange, a narrower wire, a filter and increments need a sum");
    if (level.ranks() > 1) return courier.carry_sparse(level, header, own, table, space, joiner);
  }
  copy_part(level, own, table, space, {0, layout.bytes});
  return level.ranks() == 1
             ? header
             : detail::exchange_of(level)->reduce_by(courier.options_.route, header, table, space, joiner);
}

// What lies between the runs goes first, with the header: a round that stops must not touch what is held back.
Header Courier::carry_sparse(const Level& level, Header header, const std::byte* own, std::byte* table, Space space,
                             const Joiner& joiner) {
  if (space == Space::device) level.fence();
  const detail::ExchangeClock clock{level};
  const Joiner::Layout layout = joiner.layout();
  if (signature_ == 0) {
    runs_ = joiner.float_runs();
    sums_.clear();
    for (const auto& [bytes, cell_bytes] : runs_) {
      if (cell_bytes == sizeof(float)) {
        sums_.push_back(std::make_unique<detail::ArraySum<float>>(bytes.count / cell_bytes, options_));
      } else {
        sums_.push_back(std::make_unique<detail::ArraySum<double>>(bytes.count / cell_bytes, options_));
      }
    }
    signature_ = layout.signature;
  }
  if (layout.signature != signature_) detail::fail("a courier serves accumulators of one shape");

  const std::uint64_t variant = random_bits(std::bit_cast<std::uint64_t>(options_.filter),
                                            2 * static_cast<unsigned>(options_.wire) + (options_.increments ? 1 : 0));
  for (std::size_t i = 0; i <= runs_.size(); ++i) {
    // A gap starts after the run's padding, so that its cells are aligned in a message too.
    const Index first = i == 0 ? 0 : round_up(runs_[i - 1].bytes.end(), detail::table_alignment);
    const Extent gap{first, (i < runs_.size() ? runs_[i].bytes.first : layout.bytes) - first};
    if (i > 0 && gap.count <= 0) continue;
    copy_part(level, own, table, space, gap);
    const detail::PartJoiner part{joiner, gap, variant};
    const Header joined =
        detail::exchange_of(level)->all_reduce(i == 0 ? header : Header{}, table + first, space, part);
    if (i == 0) header = joined;
    if (header.stop != 0) return header;
  }
  for (std::size_t i = 0; i < runs_.size(); ++i) {
    sums_[i]->load(level, own + runs_[i].bytes.first, table + runs_[i].bytes.first, space);
    sums_[i]->reduce(level, exact_);
    sums_[i]->store(level);
  }
  return header;
}

}  // namespace metamr
