#include "mpi/mailboxes.hpp"

#include <algorithm>
#include <atomic>

#include "mpi/node.hpp"
#include "mpi/stall_watch.hpp"

namespace metamr::detail {
namespace {

constexpr Index boxes_in_channel = 2;

/// About as many polls as a packet takes between ranks that arrive together.
constexpr Index patience = 256;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
}

}  // namespace

/// The packet follows.
struct Mailboxes::Box {
  std::atomic<Index> number;  ///< of the packet in its channel, from 1
  Index bytes;

  std::byte* packet() { return reinterpret_cast<std::byte*>(this + 1); }
};

std::shared_ptr<Mailboxes> Mailboxes::open(const std::shared_ptr<Communicator>& ranks, int channels,
                                           Index packet_bytes) {
  auto made = std::make_shared<Mailboxes>();
  made->ranks_ = ranks;
  made->box_bytes_ = round_up(Index{sizeof(Box)} + packet_bytes, 128);
  made->counts_.resize(channels);
  made->memory_ = share_memory(*ranks, made->box_bytes_ * boxes_in_channel * channels * ranks->size());
  return made->memory_ ? made : nullptr;
}

Mailboxes::Box& Mailboxes::box(int rank, int channel, Index number) const {
  const Index place = (rank * std::ssize(counts_) + channel) * boxes_in_channel + number % boxes_in_channel;
  return *reinterpret_cast<Box*>(memory_.get() + place * box_bytes_);
}

void Mailboxes::send(int channel, int to, View<const std::byte> packet) {
  const Index number = ++counts_[channel].sent;
  Box& theirs = box(to, channel, number);
  std::copy_n(packet.data(), packet.size(), theirs.packet());
  theirs.bytes = packet.size();
  theirs.number.store(number, std::memory_order_release);
  ranks_->count_sent(packet.size());
}

// The other rank may be held up by a message of this one's, or of the host program's, which only MPI can move along.
void Mailboxes::receive(int channel, std::byte* packet) {
  const Index number = ++counts_[channel].received;
  Box& mine = box(ranks_->rank(), channel, number);
  Wait wait{*ranks_};
  for (Index poll = 0; mine.number.load(std::memory_order_acquire) != number; ++poll) {
    poll < patience && !ranks_->crowded() ? relax() : ranks_->make_progress();
    if (ranks_->crowded()) ranks_->back_off(poll);
    if (poll >= patience || ranks_->crowded()) wait.poll();
  }
  std::copy_n(mine.packet(), mine.bytes, packet);
}

}  // namespace metamr::detail
