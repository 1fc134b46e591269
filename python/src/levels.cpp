#include <cstdint>

#include "metamr/jobs/device_choice.hpp"
#include "metamr/mpi/ranks.hpp"
#include "table.hpp"

#ifdef METAMR_WITH_CUDA
#include "metamr/cuda/cuda.hpp"
#endif

namespace metamr::python {
namespace {

#ifdef METAMR_WITH_CUDA
Level numbered_gpu(int number) { return Cuda{{.device = number}}; }

std::uintptr_t stream_of(const Level& leaf) { return reinterpret_cast<std::uintptr_t>(CudaScope{leaf}.stream); }
#else
Level numbered_gpu(int /*number*/) { return choose_leaf({.device = Device::cuda}); }

std::uintptr_t stream_of(const Level& /*leaf*/) { throw Error{"cannot run on a GPU: " + survey_gpus().why_none}; }
#endif

/// Its arguments are alike in every MPI, so it is safe to call whichever was loaded.
bool mpi_has_started() {
  int started = 0;
  MPI_Initialized(&started);
  return started != 0;
}

}  // namespace

void bind_levels(nb::module_& module) {
  nb::enum_<Device>(module, "Device")
      .value("auto", Device::automatic)
      .value("cpu", Device::cpu)
      .value("cuda", Device::cuda);
  nb::class_<Level>(module, "Level")
      .def_prop_ro("is_gpu", [](const Level& leaf) { return leaf.space() == Space::device; })
      .def("stream", stream_of)
      .def("fence", &Level::fence, WithoutGil{});
  module.def("leaf", [](Device device) { return choose_leaf({.device = device}); });
  module.def("gpu", numbered_gpu);
  module.def("gpus", [] { return survey_gpus().devices; });
  module.def("mpi_has_started", mpi_has_started);
#ifdef OPEN_MPI
  module.attr("built_for_open_mpi") = true;
#else
  module.attr("built_for_open_mpi") = false;
#endif
  module.attr("mpi_files") = METAMR_MPI_FILES;
}

}  // namespace metamr::python
