#include "mpi/library.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "metamr/mpi/ranks.hpp"
#include "mpi/communicator.hpp"

namespace metamr {
namespace detail {
namespace {

long number_of(const char* value) { return value == nullptr ? 0 : std::strtol(value, nullptr, 10); }

}  // namespace

std::string mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> version{};
  int length = 0;
  MPI_Get_library_version(version.data(), &length);
  return version.data();
}

CudaSupport cuda_support(const CudaQueries& queries, Variables variable) {
  const bool is_cray = queries.library.find("CRAY") != std::string::npos;
  if (is_cray && number_of(variable("MPICH_GPU_SUPPORT_ENABLED")) == 0) return CudaSupport::none;
  // MPICH 3.4 can assert in the other query, which wraps this one.
  if (queries.for_gpu_kind != nullptr) {
    constexpr int cuda_kind = 0;
    int supported = 0;
    const bool answers = queries.for_gpu_kind(cuda_kind, &supported) == MPI_SUCCESS;
    return answers && supported != 0 ? CudaSupport::present : CudaSupport::none;
  }
  if (queries.for_cuda == nullptr || queries.for_cuda() == 0) return CudaSupport::none;
  const std::string open_mpi = "Open MPI v";
  if (!queries.library.starts_with(open_mpi) || number_of(queries.library.c_str() + open_mpi.size()) >= 5) {
    return CudaSupport::present;
  }
  return queries.is_enabled == nullptr || *queries.is_enabled ? CudaSupport::built : CudaSupport::none;
}

// Looked up at run time: the library that runs may have CUDA support that the one built against lacks.
CudaSupport cuda_support() {
  if (!mpi_is_running()) return CudaSupport::none;
  return cuda_support(
      {mpi_library(), reinterpret_cast<int (*)(int, int*)>(dlsym(RTLD_DEFAULT, "MPIX_GPU_query_support")),
       reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support")),
       static_cast<const bool*>(dlsym(RTLD_DEFAULT, "opal_cuda_support"))},
      [](const char* name) { return std::getenv(name); });
}

// An mpiexec starts its own helpers by srun, and so does an interactive shell. Their step's size is not the job's.
std::optional<std::string> launch_mistake(const std::string& library, Variables variable) {
  const long by_mpiexec = std::max(number_of(variable("OMPI_COMM_WORLD_SIZE")), number_of(variable("PMI_SIZE")));
  const long by_srun = variable("SLURM_PTY_PORT") == nullptr ? number_of(variable("SLURM_STEP_NUM_TASKS")) : 0;
  if (by_srun > 1 && (by_mpiexec == 0 || by_mpiexec == by_srun)) {
    return text("srun started ", by_srun, " tasks, but each sees only itself: give it the --mpi type that ", library,
                " was built for, one of 'srun --mpi=list'. For tasks that are meant to run apart, unset "
                "SLURM_STEP_NUM_TASKS and PMI_SIZE in each");
  }
  if (by_mpiexec <= 1) return std::nullopt;
  return text("mpiexec started ", by_mpiexec, " processes, but each sees only itself: use the mpiexec of ", library);
}

}  // namespace detail

bool mpi_takes_device_buffers() { return detail::cuda_support() != detail::CudaSupport::none; }

std::string mpi_library() {
  std::string name = detail::mpi_version();
  name.resize(std::min(name.size(), name.find_first_of(",\n")));
  std::replace(name.begin(), name.end(), '\t', ' ');
  name.erase(std::unique(name.begin(), name.end(), [](char a, char b) { return a == ' ' && b == ' '; }), name.end());
  return name;
}

}  // namespace metamr
