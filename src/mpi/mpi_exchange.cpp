#include "mpi/mpi_exchange.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "exchange/packed_sum.hpp"
#include "metamr/core/stopwatch.hpp"
#include "metamr/core/trace.hpp"
#include "mpi/bulk.hpp"
#include "mpi/messages.hpp"
#include "mpi/rank_order.hpp"
#include "mpi/status_boards.hpp"
#include "mpi/tuning.hpp"

namespace metamr::detail {
namespace {

constexpr const char* departure =
    "it has dropped its Ranks level, by returning or by an exception, while others use it";

Index inbox_offset(Index table_bytes) { return round_up(table_bytes, 256); }

int segment_count(const Joiner::Layout& layout) {
  return static_cast<int>(layout.elementwise ? divide_up(layout.bytes, exchange_tuning::segment_bytes) : 1);
}

}  // namespace

MpiExchange::MpiExchange(const Level& inner, const Tier& top, int ranks)
    : inner_(std::dynamic_pointer_cast<const MpiExchange>(exchange_of(inner))),
      tiers_(inner_ ? inner_->tiers_ : Tiers{}),
      leaf_(inner.local()),
      rank_(inner_ ? top.first_rank + inner.rank() : top.ranks->rank()),
      ranks_(ranks) {
  tiers_.push_back(top);
}

MpiExchange::MpiExchange(const MpiExchange& main, int group)
    : tiers_(main.tiers_),
      leaf_(main.leaf_),
      rank_(main.rank_),
      ranks_(main.ranks_),
      settings_(main.settings_),
      is_branch_(true) {
  for (Tier& tier : tiers_) tier = open_tier(tier.ranks->split(group), tier.first_rank);
  if (tiers_.size() > 1) return;
  rank_ = tiers_.front().ranks->rank();
  ranks_ = tiers_.front().ranks->size();
}

MpiExchange::~MpiExchange() {
  if (is_branch_ || departed_rank_ || !mpi_is_running()) return;
  try {
    throw_if_abandoned();
    open_header(Request::leave);
    barrier_.header().leaving = static_cast<std::uint16_t>(tiers_.size());
    barrier_.run(tiers_, nullptr);
  } catch (...) {  // NOLINT(bugprone-empty-catch): MPI itself has failed, and nobody is left to tell
  }
}

std::string MpiExchange::description() const {
  if (leaf_.space() == Space::host) return "host memory to MPI";
  const auto from_size = [](const std::string& path, Index bytes) {
    return bytes <= 1 ? path : text(path, " from ", bytes >> 10, " KiB, staged through pinned host memory below");
  };
  if (settings_.link)
    return text(from_size(settings_.link->description(), settings_.link_bytes), " (", settings_.why_link, ")");
  const std::string path = settings_.direct_bytes ? from_size("device pointers to MPI", *settings_.direct_bytes)
                                                  : "staged through pinned host memory (" + settings_.why_staged + ")";
  return settings_.why_link.empty() ? path : text(path, "; no NCCL (", settings_.why_link, ")");
}

Traffic MpiExchange::traffic() const {
  Traffic traffic = traffic_;
  for (const Tier& tier : tiers_) traffic.bytes_sent += tier.ranks->bytes_sent();
  for (const auto& group : groups_) traffic = traffic + group->traffic();
  return traffic;
}

Header MpiExchange::reduce_by(Route route, Header header, std::byte* table, Space space, const Joiner& joiner) {
  if (route != Route::master) return reduce(header, table, space, joiner, false);
  constexpr std::uint64_t variant = 1;
  return reduce(header, table, space, PartJoiner{joiner, {0, joiner.layout().bytes}, variant}, true);
}

Header MpiExchange::reduce(Header header, std::byte* table, Space space, const Joiner& joiner, bool at_master) {
  if (ranks_ == 1) return header;
  const Joiner::Layout layout = joiner.layout();
  const bool sends = header.stop == 0 && layout.bytes > 0;
  const bool on_device = space == Space::device;
  const bool can_stay = !at_master && on_device && layout.elementwise;
  if (sends && can_stay && settings_.link && layout.bytes >= settings_.link_bytes)
    return reduce_by_link(header, table, joiner);
  const bool direct = can_stay && settings_.direct_bytes && layout.bytes >= *settings_.direct_bytes;
  const bool staged = sends && on_device && !direct;
  std::byte* const on_host = staged ? runtime_of(leaf_).staging(layout.bytes) : table;
  if (staged && segment_count(layout) == 1) leaf_.backend().copy(on_host, table, layout.bytes);
  std::byte* const copy =
      sends && direct
          ? for_mpi_.reserve(leaf_.backend(), inbox_offset(layout.bytes) + BulkReduce::inbox_bytes(layout.bytes))
          : nullptr;
  if (copy != nullptr) leaf_.backend().copy(copy, table, layout.bytes);
  if (on_device) leaf_.fence();  // a fault in the map must be known before the barrier

  const TraceRange range{"metamr exchange"};
  const Stopwatch clock;
  if (!sends) {
    header = synchronise(header, joiner);
  } else if (direct) {
    header = synchronise(header, joiner);
    if (header.stop == 0) reduce_direct(table, copy, joiner);
  } else if (!at_master && layout.bytes <= exchange_tuning::barrier_bytes) {
    header = synchronise(header, joiner, on_host);
    if (header.stop == 0) std::copy_n(barrier_.payload(), layout.bytes, on_host);
    if (header.stop == 0 && staged) leaf_.backend().copy(table, on_host, layout.bytes);
  } else {
    header = reduce_in_segments(header, table, on_host, joiner, at_master);
  }
  traffic_.exchange_seconds += clock.seconds();
  return header;
}

void MpiExchange::sum_packed(PackedSum& sum) {
  const TraceRange range{"metamr exchange"};
  const Stopwatch clock;
  const Header all = synchronise({.records = sum.bytes().size()}, PartJoiner{ByteJoiner{0}, {}, sum.signature()});
  last_barrier_seconds_ = 0;  // to wait for another rank's packing is a part of the exchange
  const Index bytes = sum.most_bytes(all.records);
  if (sum.make_room(bytes)) synchronise();  // a rank may have run out of memory
  if (bytes > 0) reduce_packed(tiers_, sum, bytes <= exchange_tuning::doubled_bytes);
  traffic_.exchange_seconds += clock.seconds();
}

std::shared_ptr<Exchange> MpiExchange::duplicate() {
  int support = 0;
  MPI_Query_thread(&support);
  if (support < MPI_THREAD_MULTIPLE) {
    detail::fail(
        "Async and sums that do not block call MPI from a thread of their own: start it with "
        "MPI_Init_thread and MPI_THREAD_MULTIPLE, or with a metamr::MpiEnvironment for any thread");
  }
  std::vector<std::byte> is_held(duplicates_.size() + 1);
  for (std::size_t i = 0; i < duplicates_.size(); ++i)
    is_held[i] = static_cast<std::byte>(duplicates_[i].use_count() > 1);
  all_reduce({}, is_held.data(), Space::host, ByteJoiner{std::ssize(is_held)});
  const auto free = std::ranges::find(is_held, std::byte{}) - is_held.begin();
  if (free == std::ssize(duplicates_)) duplicates_.push_back(std::make_shared<MpiExchange>(*this, 0));
  return duplicates_[free];
}

std::shared_ptr<Exchange> MpiExchange::split(int group) {
  if (tiers_.size() > 1) detail::fail("a grid needs Ranks over a leaf, not over other Ranks");
  std::erase_if(groups_, [&](const std::shared_ptr<MpiExchange>& old) {
    if (old.use_count() == 1) account(old->traffic());
    return old.use_count() == 1;
  });
  MpiExchange& made = *groups_.emplace_back(std::make_shared<MpiExchange>(*this, group));
  made.members_ = made.tiers_.front().ranks->all_gather(rank_);
  if (settings_.link) made.settings_.link_ranks = made.tiers_.front().ranks->all_gather(settings_.link->rank());
  return groups_.back();
}

StatusBoard& MpiExchange::status_board() {
  if (tiers_.size() > 1) detail::fail("Async needs Ranks over a leaf, not over other Ranks");
  if (!board_) board_ = open_status_board(*tiers_.front().ranks);
  return *board_;
}

Scanned<std::string> MpiExchange::scan(std::string own, JoinBytes join) {
  const TraceRange range{"metamr exchange"};
  const Stopwatch clock;
  constexpr std::uint64_t variant = 2;
  synchronise({}, PartJoiner{ByteJoiner{0}, {}, variant});
  Scanned<std::string> found = scan_tiers(tiers_, std::move(own), join);
  traffic_.exchange_seconds += clock.seconds();
  return found;
}

void MpiExchange::gather(std::string_view own, ByteSink sink) {
  const TraceRange range{"metamr exchange"};
  const Stopwatch clock;
  constexpr std::uint64_t variant = 3;
  synchronise({}, PartJoiner{ByteJoiner{0}, {}, variant});
  gather_tiers(tiers_, own, sink);
  traffic_.exchange_seconds += clock.seconds();
}

// The tables grow until their time outweighs latency. One slow trial may be a hiccup, so it takes two.
double MpiExchange::link_speed() {
  if (ranks_ == 1 || (tiers_.size() == 1 && tiers_.front().mailboxes)) return HUGE_VAL;
  if (link_speed_ > 0) return link_speed_;
  constexpr double telling_seconds = 4e-3;
  double best = 0;
  int telling_trials = 0;
  for (Index bytes = Index{64} << 10; telling_trials < 2 && bytes <= Index{4} << 20;) {
    std::vector<std::byte> table(bytes);
    synchronise();
    const Stopwatch clock;
    all_reduce({}, table.data(), Space::host, ByteJoiner{bytes});
    const Index nanoseconds = synchronise({.records = std::llround(1e9 * clock.seconds())}).records / ranks_ + 1;
    const double seconds = 1e-9 * static_cast<double>(nanoseconds);
    best = std::max(best, 2 * static_cast<double>(bytes) / seconds);  // to the join, and back
    seconds >= telling_seconds ? void(++telling_trials) : void(bytes *= 4);
  }
  return link_speed_ = best;
}

std::vector<Message> MpiExchange::deliver(std::vector<Message> messages) {
  const TraceRange range{"metamr exchange"};
  const Stopwatch clock;
  synchronise();
  messages = route_messages(tiers_, rank_, std::move(messages));
  traffic_.exchange_seconds += clock.seconds();
  return messages;
}

std::unique_ptr<Shipment> MpiExchange::post(const std::vector<Freight<const std::byte>>& out,
                                            const std::vector<Freight<std::byte>>& in) {
  if (tiers_.size() > 1) {  // no one communicator joins all ranks
    carry_as_messages(*this, out, in);
    return nullptr;
  }
  const Stopwatch clock;
  synchronise();  // from here on no rank fails before its part is posted
  auto shipment = ship(tiers_.front().ranks, out, in);
  traffic_.exchange_seconds += clock.seconds();
  return shipment;
}

void MpiExchange::fail(const std::string& cause, const RankError* origin) {
  throw_if_abandoned();
  int culprit = rank_;
  for (const MpiExchange* level = inner_.get(); origin != nullptr && level != nullptr; level = level->inner_.get()) {
    if (level->has_shared(*origin)) culprit = origin->rank() - level->rank_ + rank_;
  }
  for (const auto& group : groups_) {
    if (origin != nullptr && group->has_shared(*origin)) culprit = group->members_[origin->rank()];
  }
  if (departed_rank_ || !mpi_is_running()) throw shared_error(culprit, cause);
  open_header(Request::fail);
  barrier_.declare_failure(innermost_rank(culprit), cause);
  run_barrier(nullptr);
  std::terminate();  // a barrier with a failure throws
}

void MpiExchange::throw_if_abandoned() const {
  if (const FatalStall* const ended = fatal_stall()) throw shared_error(ended->rank, ended->cause);
  const Communicator& ranks = *tiers_.back().ranks;
  if (ranks.is_revoked()) throw shared_error(rank_, ranks.revocation()->cause());
}

void MpiExchange::open_header(Request request) {
  barrier_.header() = {
      .request = request, .rank = innermost_rank(rank_), .previous_seconds = last_barrier_seconds_, .layout = {}};
}

void MpiExchange::run_barrier(const Joiner* joiner) {
  const TraceRange range{"metamr wait"};
  const Stopwatch clock;
  try {
    barrier_.run(tiers_, joiner);
  } catch (const Error&) {
    throw_if_abandoned();
    throw;
  }
  const BarrierHeader& header = barrier_.header();
  // The last rank to arrive spent the least time in a barrier. Whatever another spent beyond that, it was waiting.
  const double waited = last_barrier_seconds_ - header.previous_seconds;
  account({.exchange_seconds = -waited, .wait_seconds = waited});
  last_barrier_seconds_ = clock.seconds();
  if (header.leaving == tiers_.size()) departed_rank_ = header.rank;
  if (header.request == Request::fail) throw shared_error(header.rank, std::string{barrier_.cause()});
  if (header.request == Request::leave) throw shared_error(header.rank, departure);
}

Header MpiExchange::synchronise(Header header, const Joiner& joiner, const std::byte* small_table) {
  if (departed_rank_) throw shared_error(*departed_rank_, departure);
  throw_if_abandoned();
  if (!mpi_is_running()) throw shared_error(rank_, "MPI has ended");
  open_header(header.stop != 0 ? Request::stop : Request::exchange);
  BarrierHeader& mine = barrier_.header();
  mine.stop = header.stop;
  mine.records = header.records;
  mine.layout = joiner.layout();
  if (small_table != nullptr) {
    mine.payload_bytes = mine.layout.bytes;
    std::copy_n(small_table, mine.payload_bytes, barrier_.payload());
  }
  run_barrier(&joiner);
  return {barrier_.header().records, barrier_.header().stop};
}

void MpiExchange::reduce_direct(std::byte* table, std::byte* copy, const Joiner& joiner) {
  const Index bytes = joiner.layout().bytes;
  BulkReduce bulk{leaf_.backend(), joiner, Space::device, copy, copy + inbox_offset(bytes)};
  runtime_of(leaf_).with_device_current([&] { bulk.run(tiers_, {0, bytes}); });
  bulk.rethrow_failure();
  leaf_.backend().copy(table, copy, bytes);
  leaf_.fence();  // the copy may serve another level next
}

Header MpiExchange::reduce_by_link(Header header, std::byte* table, const Joiner& joiner) {
  settings_.link->throw_if_failed();
  const Index bytes = joiner.layout().bytes;
  if (link_inbox_.size() < BulkReduce::inbox_bytes(bytes)) {
    link_inbox_ = {};
    link_inbox_ = {leaf_, BulkReduce::inbox_bytes(bytes), Allocation::uninitialised};
  }
  leaf_.fence();  // a fault in the map must be known before the barrier

  const TraceRange range{"metamr exchange"};
  const Stopwatch clock;
  header = synchronise(header, joiner);
  BulkReduce bulk{leaf_.backend(), joiner, Space::device, table, link_inbox_.data()};
  if (header.stop == 0) bulk.run(*tiers_.front().ranks, {0, bytes}, *settings_.link, settings_.link_ranks);
  bulk.rethrow_failure();
  if (header.stop == 0) synchronise();  // a rank whose link has failed may still have sent stale bytes
  traffic_.exchange_seconds += clock.seconds();
  return header;
}

// The messages are the same whether a table is in host memory or staged there, so CPU and GPU ranks mix.
Header MpiExchange::reduce_in_segments(Header header, std::byte* table, std::byte* on_host, const Joiner& joiner,
                                       bool at_master) {
  Runtime& backend = runtime_of(leaf_);
  const Joiner::Layout layout = joiner.layout();
  const int count = segment_count(layout);
  const bool staged = on_host != table;
  const bool pipelined = staged && count > 1;
  const auto segment = [&](int i) {
    const auto start = [&](int at) { return at == count ? layout.bytes : joiner.cut(layout.bytes / count * at); };
    return Extent{start(i), start(i + 1) - start(i)};
  };

  if (std::ssize(staged_segments_) < count) staged_segments_.resize(count);
  for (int i = 0; i < count; ++i) {
    const Extent part = segment(i);
    const auto inbox_bytes = static_cast<std::size_t>(BulkReduce::inbox_bytes(part.count));
    if (host_inbox_.size() < inbox_bytes) host_inbox_.resize(inbox_bytes);
    if (!pipelined) continue;
    backend.copy(on_host + part.first, table + part.first, part.count);
    backend.note(staged_segments_[i]);
  }
  header = synchronise(header, joiner);
  if (header.stop != 0) return header;

  BulkReduce bulk{backend, joiner, Space::host, on_host, host_inbox_.data(), at_master};
  for (int i = 0; i < count; ++i) {
    const Extent part = segment(i);
    if (pipelined) bulk.attempt([&] { backend.wait_for(staged_segments_[i]); });
    bulk.run(tiers_, part);
    if (staged) bulk.attempt([&] { backend.copy(table + part.first, on_host + part.first, part.count); });
  }
  bulk.rethrow_failure();
  if (!layout.elementwise) synchronise();  // such a join may throw, and no rank may miss that
  return header;
}

}  // namespace metamr::detail
