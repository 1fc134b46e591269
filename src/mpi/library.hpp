#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "metamr/detail/core/function_ref.hpp"

// What differs between MPI libraries, and between their launchers.

namespace metamr::detail {

/// All that the library says of its version, over several lines.
std::string mpi_version();

/// Like `std::getenv`.
using Variables = FunctionRef<const char*(const char*)>;

/// The ways in which a library may tell of CUDA. Those that it lacks are null.
struct CudaQueries {
  std::string library;                       ///< as `mpi_library` gives it
  int (*for_gpu_kind)(int, int*) = nullptr;  ///< MPIX_GPU_query_support
  int (*for_cuda)() = nullptr;               ///< MPIX_Query_cuda_support
  const bool* is_enabled = nullptr;          ///< Open MPI's parameter opal_cuda_support
};

enum class CudaSupport : std::uint8_t {
  none,
  built,  ///< but the transport in use may lack it
  present,
};

CudaSupport cuda_support(const CudaQueries& queries, Variables variable);

/// That of the running library.
CudaSupport cuda_support();

/// For a process that MPI takes for a world of one. If a launcher has started it as one of several, what to do.
std::optional<std::string> launch_mistake(const std::string& library, Variables variable);

}  // namespace metamr::detail
