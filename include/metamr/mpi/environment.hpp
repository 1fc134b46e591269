#pragma once

namespace metamr {

/// Starts MPI and ends it again, unless the program has started it already. Nothing else in the library does either.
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
