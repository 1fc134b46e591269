#include "mpi/mailboxes.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

#include "mpi/shared_memory.hpp"

namespace metamr::detail {
namespace {

constexpr Index boxes_in_line = 2;

/// About as many looks as a packet takes between ranks that arrive together.
constexpr int patience = 256;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
}

}  // namespace

/// The packet follows.
struct Mailboxes::Box {
  std::atomic<Index> number;  ///< of the packet in its line, from 1
  Index bytes;

  std::byte* packet() { return reinterpret_cast<std::byte*>(this + 1); }
};

std::shared_ptr<Mailboxes> Mailboxes::open(const std::shared_ptr<Communicator>& ranks, int lines, Index packet_bytes) {
  auto made = std::make_shared<Mailboxes>();
  made->ranks_ = ranks;
  made->box_bytes_ = round_up(Index{sizeof(Box)} + packet_bytes, 128);
  made->counts_.resize(lines);
  made->memory_ = share_memory(*ranks, made->box_bytes_ * boxes_in_line * lines * ranks->size());
  return made->memory_ ? made : nullptr;
}

Mailboxes::Box& Mailboxes::box(int rank, int line, Index number) const {
  const Index place = (rank * std::ssize(counts_) + line) * boxes_in_line + number % boxes_in_line;
  return *reinterpret_cast<Box*>(memory_.get() + place * box_bytes_);
}

void Mailboxes::send(int line, int to, View<const std::byte> packet) {
  const Index number = ++counts_[line].sent;
  Box& theirs = box(to, line, number);
  std::copy_n(packet.data(), packet.size(), theirs.packet());
  theirs.bytes = packet.size();
  theirs.number.store(number, std::memory_order_release);
  ranks_->count_sent(packet.size());
}

// The other rank may be held up by a message of this one's, or of the host program's, which only MPI can move along.
void Mailboxes::receive(int line, std::byte* packet) {
  const Index number = ++counts_[line].received;
  Box& mine = box(ranks_->rank(), line, number);
  for (int looks = ranks_->crowded() ? patience : 0; mine.number.load(std::memory_order_acquire) != number;) {
    if (looks < patience) {
      ++looks;
      relax();
    } else {
      ranks_->make_progress();
      if (ranks_->crowded()) std::this_thread::yield();
    }
  }
  std::copy_n(mine.packet(), mine.bytes, packet);
}

}  // namespace metamr::detail
