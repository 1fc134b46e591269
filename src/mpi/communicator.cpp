#include "mpi/communicator.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <thread>

#include "metamr/core/error.hpp"
#include "metamr/mpi/survivors.hpp"
#include "mpi/stall_watch.hpp"

namespace metamr::detail {
namespace {

/// MPI's counts are ints.
constexpr Index most_message_bytes = Index{1} << 30;

int piece(Index done, Index size) { return static_cast<int>(std::min(most_message_bytes, size - done)); }

std::atomic<const FatalStall*> abandoned = nullptr;

}  // namespace

void check_mpi(int code, const char* call) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> message{};
  int length = 0;
  MPI_Error_string(code, message.data(), &length);
  const std::string cause = text(call, " failed: ", message.data());
  if (const auto group = RevocationGroup::current()) group->revoke(cause);
  fail(cause);
}

bool mpi_is_running() {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0 && fatal_stall() == nullptr;
}

void abandon_mpi(FatalStall why) {
  static const FatalStall first = std::move(why);
  abandoned = &first;
}

const FatalStall* fatal_stall() { return abandoned; }

void cancel(Requests& requests) noexcept {
  int ended = 0;
  MPI_Finalized(&ended);
  // A message that is under way cannot be cancelled. Once revoked it does end, and the process goes on after that.
  const bool waits = rank_was_lost() && mpi_is_running();
  for (MPI_Request& request : requests) {
    if (ended != 0 || request == MPI_REQUEST_NULL || MPI_Cancel(&request) != MPI_SUCCESS) continue;
    waits ? MPI_Wait(&request, MPI_STATUS_IGNORE) : MPI_Request_free(&request);
  }
  requests.clear();
}

Communicator::Communicator(MPI_Comm owned, MPI_Comm parent) : handle_(owned) {
  if (handle_ != MPI_COMM_NULL) {
    MPI_Comm_set_errhandler(handle_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(handle_, &rank_);
    MPI_Comm_size(handle_, &size_);
    if (revocation_) revocation_->add(handle_);
  }
  // A death may fail the split on only some ranks, which could then not end the others' waits on this communicator.
  if (revocation_ && parent != MPI_COMM_NULL) check_mpi(MPI_Barrier(parent), "MPI_Barrier");
}

// A revoked one is kept, so that no later one gets its stray messages.
Communicator::~Communicator() {
  if (revocation_) revocation_->remove(handle_);
  if (handle_ != MPI_COMM_NULL && mpi_is_running() && !is_revoked()) MPI_Comm_free(&handle_);
}

std::shared_ptr<Communicator> Communicator::members_of(MPI_Comm parent, bool member) {
  MPI_Comm members = MPI_COMM_NULL;
  if (parent != MPI_COMM_NULL)
    check_mpi(MPI_Comm_split(parent, member ? 0 : MPI_UNDEFINED, 0, &members), "MPI_Comm_split");
  return std::make_shared<Communicator>(members, parent);
}

std::shared_ptr<Communicator> Communicator::split(int group) const {
  MPI_Comm members = MPI_COMM_NULL;
  if (*this) check_mpi(MPI_Comm_split(handle_, group, 0, &members), "MPI_Comm_split");
  auto part = std::make_shared<Communicator>(members, handle_);
  part->crowded_ = crowded_;
  part->watch_ = watch_;
  return part;
}

Communicator Communicator::on_this_node() const {
  MPI_Comm node = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split_type(handle_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node), "MPI_Comm_split_type");
  return {node, handle_};
}

void Communicator::transfer(int to, View<const std::byte> out, int from, View<std::byte> in) {
  if (to == nobody && from == nobody) return;
  if (!crowded_ && !watch_ && !revocation_ && out.size() <= most_message_bytes && in.size() <= most_message_bytes) {
    const auto peer = [](int rank, Index size) { return rank == nobody || size == 0 ? MPI_PROC_NULL : rank; };
    check_mpi(
        MPI_Sendrecv(out.data(), piece(0, out.size()), MPI_BYTE, peer(to, out.size()), exchange_tag, in.data(),
                     piece(0, in.size()), MPI_BYTE, peer(from, in.size()), exchange_tag, handle_, MPI_STATUS_IGNORE),
        "MPI_Sendrecv");
    if (to != nobody) bytes_sent_ += out.size();
    return;
  }
  requests_.clear();
  if (from != nobody) start_receive(from, in, exchange_tag, requests_);
  if (to != nobody) start_send(to, out, exchange_tag, requests_);
  wait_for(requests_, !crowded_);
}

Index Communicator::transfer_size(int to, Index size, int from) {
  Index theirs = 0;
  transfer(to, bytes_of(size), from, bytes_of(theirs));
  return theirs;
}

void Communicator::send_to_all(View<const std::byte> out) {
  requests_.clear();
  for (int to = 0; to < size_; ++to) {
    if (to != rank_) start_send(to, out, exchange_tag, requests_);
  }
  wait_for(requests_);
}

void Communicator::start_send(int to, View<const std::byte> out, Tag tag, Requests& requests) {
  for (Index done = 0; done < out.size(); done += most_message_bytes) {
    const int count = piece(done, out.size());
    check_mpi(MPI_Isend(out.data() + done, count, MPI_BYTE, to, tag, handle_, &requests.emplace_back()), "MPI_Isend");
    bytes_sent_ += count;
  }
}

void Communicator::start_receive(int from, View<std::byte> in, Tag tag, Requests& requests) {
  for (Index done = 0; done < in.size(); done += most_message_bytes) {
    const int count = piece(done, in.size());
    check_mpi(MPI_Irecv(in.data() + done, count, MPI_BYTE, from, tag, handle_, &requests.emplace_back()), "MPI_Irecv");
  }
}

// MPI's own wait spins, which starves the very ranks that it waits for when they share its core.
void Communicator::wait_for(Requests& requests, bool spins) const {
  constexpr Index patience = 4;
  Wait wait{*this};
  try {
    for (MPI_Request& request : requests) {
      int done = 0;
      for (Index poll = 0; done == 0; ++poll) {
        if (poll > patience && !spins) back_off(poll);
        if (poll > patience) wait.poll();
        check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
      }
    }
  } catch (...) {
    cancel(requests);
    throw;
  }
  requests.clear();
}

std::optional<std::pair<int, std::vector<int>>> Communicator::receive_any(Tag tag) const {
  int found = 0;
  MPI_Status status;
  check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, tag, handle_, &found, &status), "MPI_Iprobe");
  if (found == 0) return std::nullopt;
  int bytes = 0;
  MPI_Get_count(&status, MPI_BYTE, &bytes);
  std::vector<int> numbers(bytes / sizeof(int));
  check_mpi(MPI_Recv(numbers.data(), bytes, MPI_BYTE, status.MPI_SOURCE, tag, handle_, MPI_STATUS_IGNORE), "MPI_Recv");
  return std::pair{status.MPI_SOURCE, std::move(numbers)};
}

// A probe that found a message would end early.
void Communicator::make_progress() const {
  int found = 0;
  check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, unused_tag, handle_, &found, MPI_STATUS_IGNORE), "MPI_Iprobe");
}

// A yield does not reach a rank in another scheduling group, so crowded ranks sleep too. They do not after every poll,
// as a long message needs many polls to move.
void Communicator::back_off(Index poll) const {
  constexpr Index polls_per_sleep = 16;
  const bool sleeps = crowded_ && (poll + 1) % polls_per_sleep == 0;
  sleeps ? std::this_thread::sleep_for(std::chrono::microseconds{1}) : std::this_thread::yield();
}

}  // namespace metamr::detail
