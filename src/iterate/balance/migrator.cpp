#include "iterate/balance/migrator.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "core/data_memory.hpp"
#include "iterate/balance/host_share.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/trace.hpp"

namespace metamr::detail {
namespace {

struct RunHeader {
  Index from;
  Index home;
  Extent part;
  Manifest manifest;
};

/// Its table and then its state follow.
struct BlockHeader {
  Index home;
  Extent part;
  Index visited;
  Index table_bytes;
};

template <class Plain>
void write(std::string& bytes, const Plain& header) {
  bytes.append(reinterpret_cast<const char*>(&header), sizeof header);
}

template <class Plain>
Plain read(std::string_view& bytes) {
  Plain header;
  std::memcpy(&header, bytes.data(), sizeof header);
  bytes.remove_prefix(sizeof header);
  return header;
}

/// Queues the copy.
void read_into(const Level& level, std::string_view& bytes, View<std::byte> memory) {
  if (!memory.empty()) level.backend().copy(memory.data(), bytes.data(), memory.size());
  bytes.remove_prefix(memory.size());
}

std::vector<Message> deliver(const Level& level, std::map<int, std::string> mail) {
  std::vector<Message> messages;
  messages.reserve(mail.size());
  for (auto& [rank, bytes] : mail) messages.push_back({rank, std::move(bytes)});
  return exchange_of(level)->deliver(std::move(messages));
}

/// The leaving blocks whose rows must travel, with neighbours joined.
std::vector<Block> runs_to_send(const BlockQueue& queue) {
  std::vector<Block> blocks;
  for (const Block& block : queue.blocks()) {
    if (block.leaves_for == Block::stays || block.leaves_for == block.home) continue;
    blocks.push_back({.home = block.home, .part = block.part, .guests = block.guests, .leaves_for = block.leaves_for});
  }
  std::sort(blocks.begin(), blocks.end(), [](const Block& a, const Block& b) {
    return std::tie(a.home, a.part.first) < std::tie(b.home, b.part.first);
  });
  std::vector<Block> runs;
  for (Block& block : blocks) {
    if (!runs.empty() && runs.back().continues_in(block) && runs.back().leaves_for == block.leaves_for) {
      runs.back().part.count += block.part.count;
    } else {
      runs.push_back(std::move(block));
    }
  }
  return runs;
}

Extent place_of(const Block& block) { return block.guests ? block.guests->within(block.part) : block.part; }

}  // namespace

Migrator::Migrator(const Level& level, const AnyRows& own, BlockQueue& queue, Index most_bytes)
    : level_(level), own_(own), queue_(queue), most_bytes_(most_bytes) {
  if (StateHome* home = state_home_of(own_)) home->fetch = [this] { fetch_state(); };
}

Migrator::~Migrator() {
  if (StateHome* home = state_home_of(own_)) home->fetch = {};
}

// Collective. Rows are in host memory twice while they travel.
Index Migrator::spare_bytes() const {
  std::set<const GuestRows*> counted;
  Index guest_bytes = 0;
  for (const Block& block : queue_.blocks()) {
    if (block.guests && counted.insert(block.guests.get()).second) guest_bytes += block.guests->bytes();
  }
  const Index on_host = host_share(level_.rank(), all_gather(level_, host_memory())) / 2;
  const Index free = level_.space() == Space::host ? on_host : std::min(on_host, data_room(level_) / 2);
  return std::max<Index>(std::min(most_bytes_ - guest_bytes, free), 0);
}

void Migrator::begin(Balancer& balancer, double record_bytes) {
  const TraceRange range{"metamr migration"};
  const std::vector<Index> room =
      all_gather(level_, static_cast<Index>(static_cast<double>(spare_bytes()) / record_bytes));
  const std::vector<Move> moves = balancer.plan(room);
  if (moves.empty()) return;
  std::vector<Index> planned(room.size());
  for (const Move& move : moves) planned[move.to] += move.records;
  for (const Move& move : moves) {
    const Index slack = (room[move.to] - planned[move.to]) / std::ssize(moves);  // for rounding to whole blocks
    if (move.from == level_.rank()) queue_.reserve(move.to, move.records, move.records + slack);
  }
  send_rows();
  is_moving_ = true;
}

void Migrator::send_rows() {
  std::map<int, std::string> mail;
  std::vector<Freight<const std::byte>> out;
  for (const Block& run : runs_to_send(queue_)) {
    const PackedRows& packed = outgoing_.emplace_back(pack(level_, rows_of(run), place_of(run)));
    write(mail[run.leaves_for], RunHeader{level_.rank(), run.home, run.part, packed.manifest});
    for (const View<const std::byte> section : packed.sections) out.push_back({run.leaves_for, section});
  }
  std::vector<Freight<std::byte>> in;
  for (const Message& message : deliver(level_, std::move(mail))) {
    for (std::string_view bytes = message.bytes; !bytes.empty();) {
      const auto run = read<RunHeader>(bytes);
      auto guests = std::make_shared<GuestRows>(level_, own_, run.manifest, run.part.first);
      for (int s = 0; s < Manifest::sections; ++s) in.push_back({static_cast<int>(run.from), guests->inbox(s)});
      arrivals_.push_back({static_cast<int>(run.home), run.part, std::move(guests)});
    }
  }
  shipment_ = exchange_of(level_)->post(out, in);
}

void Migrator::complete() {
  const TraceRange range{"metamr migration"};
  shipment_.reset();
  outgoing_.clear();
  for (const Arrival& arrival : arrivals_) arrival.guests->land(level_);

  const RankReport before = counts_;
  std::map<int, std::string> mail;
  for (const Block& block : queue_.release()) {
    std::string& bytes = mail[block.leaves_for];
    write(bytes, BlockHeader{block.home, block.part, block.visited, block.table.size()});
    append(bytes, block.table.view());
    append(bytes, state_in(block));
    counts_.records_given += block.part.count;
  }
  std::vector<Block> taken;
  for (const Message& message : deliver(level_, std::move(mail))) {
    for (std::string_view bytes = message.bytes; !bytes.empty();) {
      const auto header = read<BlockHeader>(bytes);
      Block block{.home = static_cast<int>(header.home), .part = header.part, .visited = header.visited};
      for (const auto& [home, part, guests] : arrivals_) {
        if (home == block.home && part.first <= block.part.first && block.part.end() <= part.end())
          block.guests = guests;
      }
      block.table = {level_, header.table_bytes, Allocation::uninitialised};
      read_into(level_, bytes, block.table.view());
      read_into(level_, bytes, state_in(block));
      counts_.records_taken += block.part.count;
      taken.push_back(std::move(block));
    }
    level_.fence();
  }
  queue_.admit(std::move(taken));
  arrivals_.clear();
  if (counts_.records_given + counts_.records_taken > before.records_given + before.records_taken) ++counts_.moves;
  is_moving_ = false;
  has_moved_ = true;
}

void Migrator::fetch_state() {
  if (!has_moved_ || state_home_of(own_) == nullptr) return;
  std::map<int, std::string> mail;
  for (const Block& block : queue_.blocks()) {
    if (!block.guests) continue;
    write(mail[block.home], block.part);
    append(mail[block.home], state_in(block));
  }
  for (const Message& message : deliver(level_, std::move(mail))) {
    for (std::string_view bytes = message.bytes; !bytes.empty();) {
      const auto part = read<Extent>(bytes);
      read_into(level_, bytes, state_of(own_, part));
    }
    level_.fence();
  }
}

View<std::byte> Migrator::state_in(const Block& block) const { return state_of(rows_of(block), place_of(block)); }

void Migrator::append(std::string& bytes, View<const std::byte> memory) const {
  if (memory.empty()) return;
  bytes.resize(bytes.size() + memory.size());
  level_.backend().copy(bytes.data() + bytes.size() - memory.size(), memory.data(), memory.size());
  level_.fence();
}

}  // namespace metamr::detail
