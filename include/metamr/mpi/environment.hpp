#pragma once

namespace metamr {

/// Starts MPI and ends it again, unless the program has started it already. Nothing else in the library does either.
/// It asks for MPI_THREAD_MULTIPLE, which only Async and sums that do not block need.
class MpiEnvironment {
 public:
  MpiEnvironment();
  MpiEnvironment(const MpiEnvironment&) = delete;
  MpiEnvironment& operator=(const MpiEnvironment&) = delete;
  ~MpiEnvironment();

 private:
  bool owns_mpi_ = false;
};

}  // namespace metamr
