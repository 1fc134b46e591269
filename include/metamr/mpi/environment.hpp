#pragma once

namespace metamr {

struct MpiOptions {
  /// Asks for MPI_THREAD_MULTIPLE, which only Async and sums that do not block need. It can cost an MPI its fastest
  /// transport. Otherwise only the thread that has started MPI may use a Ranks level.
  bool any_thread = true;
};

/// Starts MPI and ends it again, unless the program has started it already. Nothing else in the library does either.
/// If one rank ends MPI in this way, all must.
class MpiEnvironment {
 public:
  MpiEnvironment();
  explicit MpiEnvironment(const MpiOptions& options);
  MpiEnvironment(const MpiEnvironment&) = delete;
  MpiEnvironment& operator=(const MpiEnvironment&) = delete;
  ~MpiEnvironment();

 private:
  bool owns_mpi_ = false;
};

}  // namespace metamr
