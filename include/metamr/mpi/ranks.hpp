#pragma once

#include <mpi.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "metamr/core/level.hpp"

namespace metamr {

/// How tables in device memory travel between ranks.
enum class DevicePath : std::uint8_t {
  automatic,  ///< as the variable METAMR_DEVICE_PATH says; unset, by table size, the GPUs and the libraries
  staged,     ///< always through pinned host memory
  direct,     ///< device pointers go to MPI at any size; an error if MPI reports that it cannot take them
  nccl,       ///< by NCCL's sends and receives at any size; an error if NCCL is missing or refuses the GPUs
};

/// Ranks that the others have long been waiting for.
struct Stall {
  std::vector<int> ranks;  ///< in order
  double seconds = 0;
  bool is_fatal = false;  ///< the limit is reached

  /// Such as "ranks 2, 5-7 have been awaited for 60 s".
  std::string description() const;
};

/// All ranks give the same. Waits are watched only if there is a `report` or a limit.
struct StallOptions {
  /// Called on one of the waiting ranks, by the thread that waits. It must not use the level. If it throws, the stall
  /// is fatal.
  std::function<void(const Stall&)> report{};
  double notice_seconds = 60;
  /// After such a wait, the waiting ranks throw an Error. This process then uses MPI no more, and must exit or abort.
  double limit_seconds = std::numeric_limits<double>::infinity();
};

struct RanksOptions {
  DevicePath device_path = DevicePath::automatic;
  StallOptions stall{};
};

/// Local, after MPI has started. Whether this process's MPI library reports that it takes device pointers.
bool mpi_takes_device_buffers();

/// Local. The MPI library's name and version.
std::string mpi_library();

namespace detail {

Level over_ranks(MPI_Comm communicator, const Level& inner, const RanksOptions& options);

}  // namespace detail

/// The level that runs a job on an inner level on each rank of a communicator, and joins the results in rank order.
///
/// Making it is collective, and so is destroying its last copy before MPI ends: a rank that drops it early,
/// as an exception would make it, fails the others' next call. It works on a duplicate of the communicator.
/// Ranks may differ in their leaf, so GPU and CPU ranks can share a job.
///
/// Over another Ranks, the inner groups join first and then their first ranks do. Those first ranks must share
/// `communicator`; the others may pass it too, or any communicator without such a rank, or MPI_COMM_NULL.
template <std::derived_from<Level> Inner>
class Ranks : public Inner::Kind {
 public:
  Ranks(MPI_Comm communicator, Inner inner, const RanksOptions& options = {})
      : Inner::Kind(detail::over_ranks(communicator, inner, options)), inner_(std::move(inner)) {}

  const Inner& inner() const { return inner_; }

 private:
  Inner inner_;
};

}  // namespace metamr
