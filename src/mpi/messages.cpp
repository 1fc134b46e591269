#include "mpi/messages.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>
#include <utility>

#include "core/frames.hpp"
#include "metamr/detail/core/function_ref.hpp"
#include "mpi/tuning.hpp"

namespace metamr::detail {
namespace {

/// Host bytes by the member that they go to or come from.
using Batches = std::map<int, std::string>;

/// Heads what passes through other ranks. A small batch follows, and of a large one nothing.
struct Label {
  Index from;
  Index bytes;

  bool is_large() const { return bytes > exchange_tuning::relayed_bytes; }
};

void swap_bytes(Communicator& ranks, int to, std::string_view out, int from, std::string& in) {
  ranks.transfer(to, {reinterpret_cast<const std::byte*>(out.data()), std::ssize(out)}, from,
                 {reinterpret_cast<std::byte*>(in.data()), std::ssize(in)});
}

/// Bruck's algorithm: a frame, numbered by its member, takes a step for each bit of its distance.
std::string relay(Communicator& ranks, std::string frames) {
  const int size = ranks.size();
  for (int step = 1; step < size; step *= 2) {
    std::string kept;
    std::string passed;
    for_each_frame(frames, [&](Index member, std::string_view bytes) {
      const bool moves = ((member - ranks.rank() + size) % size & step) != 0;
      append_frame(moves ? passed : kept, member, [&](std::string& to) { to += bytes; });
    });
    const int to = (ranks.rank() + step) % size;
    const int from = (ranks.rank() - step + size) % size;
    frames.resize(ranks.transfer_size(to, std::ssize(passed), from));
    swap_bytes(ranks, to, passed, from, frames);
    frames += kept;
  }
  return frames;
}

/// Calls `take(batch)` for each that was sent to this rank. Small ones are relayed, in log2(ranks) steps. Large ones
/// are announced that way, and then go straight to their member.
void exchange_batches(Communicator& ranks, Batches batches, FunctionRef<void(std::string_view)> take) {
  const int size = ranks.size();
  struct Step {
    std::string out;
    Index in = 0;
  };
  std::map<Index, Step> steps;  // by distance, so that all ranks take them in one order

  std::string frames;
  for (auto& batch : batches) {
    const Label label{ranks.rank(), std::ssize(batch.second)};
    if (label.is_large()) steps[(batch.first - ranks.rank() + size) % size].out = std::exchange(batch.second, {});
    append_frame(frames, batch.first, [&](std::string& to) {
      to.append(reinterpret_cast<const char*>(&label), sizeof label).append(std::exchange(batch.second, {}));
    });
  }
  for_each_frame(relay(ranks, std::move(frames)), [&](Index /*member*/, std::string_view bytes) {
    Label label{};
    std::memcpy(&label, bytes.data(), sizeof label);
    if (label.is_large()) steps[(ranks.rank() - label.from + size) % size].in = label.bytes;
    take(bytes.substr(sizeof label));
  });

  std::string arrived;
  for (auto& [distance, step] : steps) {
    const std::string out = std::move(step.out);
    arrived.resize(step.in);
    swap_bytes(ranks, static_cast<int>((ranks.rank() + distance) % size), out,
               static_cast<int>((ranks.rank() - distance + size) % size), arrived);
    take(arrived);
  }
}

/// Sends each message to the last member of `ranks` whose entry in `firsts` is not above the message's rank.
std::vector<Message> forward_messages(Communicator& ranks, const std::vector<int>& firsts,
                                      std::vector<Message> messages) {
  std::vector<Message> mine;
  Batches batches;
  for (Message& message : messages) {
    const auto member =
        static_cast<int>(std::upper_bound(firsts.begin() + 1, firsts.end(), message.to) - firsts.begin() - 1);
    if (member == ranks.rank()) {
      mine.push_back(std::move(message));
    } else {
      append_frame(batches[member], message.to, [&](std::string& batch) { batch += std::exchange(message.bytes, {}); });
    }
  }
  exchange_batches(ranks, std::move(batches), [&](std::string_view batch) {
    for_each_frame(batch, [&](Index rank, std::string_view bytes) {
      mine.push_back({static_cast<int>(rank), std::string{bytes}});
    });
  });
  return mine;
}

struct MpiShipment final : Shipment {
  MpiShipment(std::shared_ptr<Communicator> on, Requests posted) : ranks(std::move(on)), requests(std::move(posted)) {}
  MpiShipment(const MpiShipment&) = delete;
  MpiShipment& operator=(const MpiShipment&) = delete;

  ~MpiShipment() override {
    try {
      if (mpi_is_running()) ranks->wait_for(requests);
    } catch (const std::exception&) {  // the next collective call finds that MPI has failed, or is abandoned
    }
  }

  bool advance() override {
    int done = 0;
    check_mpi(MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE),
              "MPI_Testall");
    return done != 0;
  }

  std::shared_ptr<Communicator> ranks;
  Requests requests;
};

}  // namespace

std::vector<Message> route_messages(const Tiers& tiers, int rank, std::vector<Message> messages) {
  for (auto tier = tiers.begin(); tier + 1 != tiers.end(); ++tier) {
    if (*tier->ranks) messages = forward_messages(*tier->ranks, {0}, std::move(messages));
  }
  for (auto tier = tiers.rbegin(); tier != tiers.rend(); ++tier) {
    Communicator& ranks = *tier->ranks;
    if (!ranks) continue;
    std::vector<int> firsts(ranks.size());
    if (tier + 1 == tiers.rend()) {
      std::iota(firsts.begin(), firsts.end(), rank - ranks.rank());
    } else {
      firsts = ranks.all_gather(rank);
    }
    messages = forward_messages(ranks, firsts, std::move(messages));
  }
  return messages;
}

std::unique_ptr<Shipment> ship(std::shared_ptr<Communicator> ranks, const std::vector<Freight<const std::byte>>& out,
                               const std::vector<Freight<std::byte>>& in) {
  Requests requests;
  for (const auto& [from, bytes] : in) ranks->start_receive(from, bytes, shipment_tag, requests);
  for (const auto& [to, bytes] : out) ranks->start_send(to, bytes, shipment_tag, requests);
  return std::make_unique<MpiShipment>(std::move(ranks), std::move(requests));
}

void carry_as_messages(Exchange& exchange, const std::vector<Freight<const std::byte>>& out,
                       const std::vector<Freight<std::byte>>& in) {
  std::vector<Message> messages(exchange.ranks());
  for (int rank = 0; rank < exchange.ranks(); ++rank) messages[rank].to = rank;
  for (const auto& freight : out) {
    append_frame(messages[freight.peer].bytes, exchange.rank(), [&](std::string& frames) {
      frames.append(reinterpret_cast<const char*>(freight.bytes.data()), freight.bytes.size());
    });
  }
  std::erase_if(messages, [](const Message& message) { return message.bytes.empty(); });
  for (const Message& message : exchange.deliver(std::move(messages))) {
    auto next = in.begin();
    for_each_frame(message.bytes, [&](Index from, std::string_view bytes) {
      next = std::find_if(next, in.end(), [&](const auto& freight) { return freight.peer == from; });
      if (next == in.end() || next->bytes.size() != std::ssize(bytes)) fail("rank ", from, " sent unexpected freight");
      bytes.copy(reinterpret_cast<char*>((next++)->bytes.data()), bytes.size());
    });
  }
}

}  // namespace metamr::detail
