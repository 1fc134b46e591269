#include "mpi/status_boards.hpp"

#include <semaphore.h>

#include <algorithm>
#include <atomic>
#include <ctime>
#include <numeric>
#include <optional>
#include <thread>
#include <utility>

#include "mpi/node.hpp"
#include "mpi/stall_watch.hpp"

namespace metamr::detail {
namespace {

/// A rank's notice with the round that it is for.
Index word_of(Index round, Notices own) { return 8 * round + 4 * own.overdue + 2 * own.left + own.ready; }

Notices notice_in(Index word, Index round) {
  const auto bit = [&](int value) { return word / 8 == round && (word & value) != 0 ? 1 : 0; };
  return {bit(1), bit(2), bit(4)};
}

struct alignas(64) Slot {
  std::atomic<Index> word;
  sem_t semaphore;
};

using Slots = std::shared_ptr<Slot[]>;

class SharedBoard final : public StatusBoard {
 public:
  SharedBoard(Slots slots, const Communicator& ranks) : slots_(std::move(slots)), ranks_(ranks) {}

  void post(Notices own) override {
    slots_[ranks_.rank()].word = word_of(round_, own);
    has_just_posted_ = true;
    wait_.emplace(ranks_);
  }

  // The rank whose notice makes the round fire wakes the others.
  bool has_fired(FunctionRef<bool(const Notices&)> suffice) override {
    Notices all;
    for (int rank = 0; rank < ranks_.size(); ++rank) all = all + notice_in(slots_[rank].word, round_);
    const bool wakes = std::exchange(has_just_posted_, false);
    if (!suffice(all)) return false;
    for (int rank = 0; wakes && rank < ranks_.size(); ++rank) {
      if (rank != ranks_.rank()) sem_post(&slots_[rank].semaphore);
    }
    return true;
  }

  void wait() override {
    sem_t* const semaphore = &slots_[ranks_.rank()].semaphore;
    if (!wait_ || !wait_->is_watched()) return void(sem_wait(semaphore));
    constexpr long second = 1'000'000'000;
    timespec until{};
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += second / 50;
    until = {until.tv_sec + until.tv_nsec / second, until.tv_nsec % second};
    sem_timedwait(semaphore, &until);
    wait_->look();
  }

  void wake() override { sem_post(&slots_[ranks_.rank()].semaphore); }

  void end_round() override {
    ++round_;
    wait_.reset();
  }

 private:
  Slots slots_;
  const Communicator& ranks_;
  Index round_ = 1;
  bool has_just_posted_ = false;
  std::optional<Wait> wait_;  ///< from this rank's notice on
};

/// Counts go up a tree, and the word that they suffice comes down. While one count is on its way to a parent, later
/// ones wait and are merged. A child ends its part of a round with a count of nobody, so no message is left behind.
class MessageBoard final : public StatusBoard {
 public:
  explicit MessageBoard(Communicator& ranks)
      : ranks_(ranks),
        parent_(ranks.rank() == 0 ? nobody : (ranks.rank() - 1) / fan_out),
        first_child_(fan_out * ranks.rank() + 1),
        children_(std::clamp(ranks.size() - first_child_, 0, fan_out)),
        inbox_(children_ + 1),
        counts_(children_ + 1) {}
  MessageBoard(const MessageBoard&) = delete;
  MessageBoard& operator=(const MessageBoard&) = delete;
  ~MessageBoard() override { cancel(receives_); }

  void post(Notices own) override {
    counts_.back() = own;
    wait_.emplace(ranks_);
  }

  bool has_fired(FunctionRef<bool(const Notices&)> suffice) override {
    const bool is_told = receive();
    const Notices all = std::accumulate(counts_.begin(), counts_.end(), Notices{});
    if (parent_ == nobody ? !suffice(all) : !is_told) {
      if (parent_ != nobody && all != sent_) pass_up(all);
      return false;
    }
    for (int child = 0; child < children_; ++child) {
      ranks_.start_send(first_child_ + child, bytes_of(end_), status_tag, sends_);
    }
    if (parent_ != nobody) ranks_.start_send(parent_, bytes_of(end_), status_tag, sends_);
    return true;
  }

  void wait() override {
    std::this_thread::yield();
    if (wait_) wait_->poll();
  }

  void wake() override {}
  bool has_one_judge() const override { return true; }

  void end_round() override {
    for (int child = 0; child < children_; ++child) {
      for (Requests last{std::exchange(receives_[child], MPI_REQUEST_NULL)};
           ranks_.wait_for(last), inbox_[child] != end_;) {
        ranks_.start_receive(first_child_ + child, bytes_of(inbox_[child]), status_tag, last);
      }
    }
    receives_.clear();
    ranks_.wait_for(sends_);
    std::ranges::fill(counts_, sent_ = {});
    wait_.reset();
  }

 private:
  static constexpr int fan_out = 8;

  MPI_Request listen(int to) {
    Requests one;
    ranks_.start_receive(to < children_ ? first_child_ + to : parent_, bytes_of(inbox_[to]), status_tag, one);
    return one.front();
  }

  /// Returns whether the parent's word has come.
  bool receive() {
    const int peers = children_ + (parent_ == nobody ? 0 : 1);
    while (std::ssize(receives_) < peers) receives_.push_back(listen(static_cast<int>(receives_.size())));
    for (;;) {
      int from = 0;
      int found = 0;
      check_mpi(MPI_Testany(peers, receives_.data(), &from, &found, MPI_STATUS_IGNORE), "MPI_Testany");
      if (found == 0 || from == children_) return found != 0;
      counts_[from] = inbox_[from];
      receives_[from] = listen(from);
    }
  }

  void pass_up(const Notices& all) {
    int is_taken = 1;
    if (!sends_.empty()) check_mpi(MPI_Test(sends_.data(), &is_taken, MPI_STATUS_IGNORE), "MPI_Test");
    if (is_taken == 0) return;
    sent_ = all;
    sends_.resize(1);
    const auto send = children_ > 0 ? MPI_Issend : MPI_Isend;  // a leaf has only one count to send
    check_mpi(send(&sent_, sizeof sent_, MPI_BYTE, parent_, status_tag, ranks_.handle(), sends_.data()), "MPI_Isend");
    ranks_.count_sent(sizeof sent_);
  }

  Communicator& ranks_;
  int parent_;
  int first_child_;
  int children_;
  std::vector<Notices> inbox_;   ///< for each child, and then the parent
  std::vector<Notices> counts_;  ///< of each child's subtree, and then of this rank
  Notices sent_;
  Notices end_;
  Requests receives_;
  Requests sends_;
  std::optional<Wait> wait_;  ///< from this rank's notice on
};

}  // namespace

std::unique_ptr<StatusBoard> open_status_board(Communicator& ranks) {
  const auto init_semaphore = [&](std::byte* slots) {
    return sem_init(&reinterpret_cast<Slot*>(slots)[ranks.rank()].semaphore, 1, 0) == 0;
  };
  if (const auto memory = share_memory(ranks, ranks.size() * Index{sizeof(Slot)}, init_semaphore)) {
    return std::make_unique<SharedBoard>(Slots{memory, reinterpret_cast<Slot*>(memory.get())}, ranks);
  }
  return std::make_unique<MessageBoard>(ranks);
}

}  // namespace metamr::detail
