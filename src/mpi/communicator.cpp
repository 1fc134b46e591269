#include "mpi/communicator.hpp"

#include <algorithm>
#include <array>
#include <thread>

#include "metamr/core/error.hpp"

namespace metamr::detail {
namespace {

int piece(Index done, Index size) { return static_cast<int>(std::min(most_message_bytes, size - done)); }

}  // namespace

void check_mpi(int code, const char* call) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> message{};
  int length = 0;
  MPI_Error_string(code, message.data(), &length);
  fail(call, " failed: ", message.data());
}

bool mpi_is_running() {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

Communicator::Communicator(MPI_Comm owned) : handle_(owned) {
  if (handle_ == MPI_COMM_NULL) return;
  MPI_Comm_set_errhandler(handle_, MPI_ERRORS_RETURN);
  MPI_Comm_rank(handle_, &rank_);
  MPI_Comm_size(handle_, &size_);
}

Communicator::Communicator(Communicator&& other) noexcept { *this = std::move(other); }

Communicator& Communicator::operator=(Communicator&& other) noexcept {
  std::swap(handle_, other.handle_);
  rank_ = other.rank_;
  size_ = other.size_;
  crowded_ = other.crowded_;
  bytes_sent_ = other.bytes_sent_;
  return *this;
}

Communicator::~Communicator() {
  if (handle_ != MPI_COMM_NULL && mpi_is_running()) MPI_Comm_free(&handle_);
}

Communicator Communicator::members_of(MPI_Comm parent, bool member) {
  MPI_Comm members = MPI_COMM_NULL;
  if (parent != MPI_COMM_NULL)
    check_mpi(MPI_Comm_split(parent, member ? 0 : MPI_UNDEFINED, 0, &members), "MPI_Comm_split");
  return Communicator{members};
}

Communicator Communicator::split(int group) const {
  MPI_Comm members = MPI_COMM_NULL;
  if (*this) check_mpi(MPI_Comm_split(handle_, group, 0, &members), "MPI_Comm_split");
  Communicator part{members};
  part.crowded_ = crowded_;
  return part;
}

Communicator Communicator::on_this_node() const {
  MPI_Comm node = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split_type(handle_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node), "MPI_Comm_split_type");
  return Communicator{node};
}

void Communicator::transfer(int to, View<const std::byte> out, int from, View<std::byte> in) {
  if (to == nobody && from == nobody) return;
  if (!crowded_ && out.size() <= most_message_bytes && in.size() <= most_message_bytes) {
    const auto peer = [](int rank, Index size) { return rank == nobody || size == 0 ? MPI_PROC_NULL : rank; };
    check_mpi(MPI_Sendrecv(out.data(), piece(0, out.size()), MPI_BYTE, peer(to, out.size()), 0, in.data(),
                           piece(0, in.size()), MPI_BYTE, peer(from, in.size()), 0, handle_, MPI_STATUS_IGNORE),
              "MPI_Sendrecv");
    if (to != nobody) bytes_sent_ += out.size();
    return;
  }
  requests_.clear();
  for (Index done = 0; from != nobody && done < in.size(); done += most_message_bytes) {
    check_mpi(
        MPI_Irecv(in.data() + done, piece(done, in.size()), MPI_BYTE, from, 0, handle_, &requests_.emplace_back()),
        "MPI_Irecv");
  }
  if (to != nobody) start_sending(to, out);
  wait_for_requests();
}

void Communicator::send_to_all(View<const std::byte> out) {
  requests_.clear();
  for (int to = 0; to < size_; ++to) {
    if (to != rank_) start_sending(to, out);
  }
  wait_for_requests();
}

void Communicator::start_sending(int to, View<const std::byte> out) {
  for (Index done = 0; done < out.size(); done += most_message_bytes) {
    check_mpi(
        MPI_Isend(out.data() + done, piece(done, out.size()), MPI_BYTE, to, 0, handle_, &requests_.emplace_back()),
        "MPI_Isend");
    bytes_sent_ += piece(done, out.size());
  }
}

// MPI's own wait spins, which starves the very ranks that it waits for when they share its core.
void Communicator::wait_for_requests() {
  constexpr int patience = 4;
  for (MPI_Request& request : requests_) {
    int done = 0;
    for (int polls = 0;; polls = std::min(polls + 1, patience)) {
      check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
      if (done != 0) break;
      if (polls == patience) std::this_thread::yield();
    }
  }
}

void Communicator::make_progress() const {
  constexpr int unused_tag = 3;  // a message that is found would end the call early
  int found = 0;
  check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, unused_tag, handle_, &found, MPI_STATUS_IGNORE), "MPI_Iprobe");
}

void Communicator::all_gather(const void* mine, void* all, int bytes) const {
  check_mpi(MPI_Allgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, handle_), "MPI_Allgather");
}

}  // namespace metamr::detail
