#include "metamr/jobs/device_choice.hpp"

#include "metamr/cpu/cpu.hpp"

#ifdef METAMR_WITH_CUDA
#include "metamr/cuda/cuda.hpp"
#else
#include "jobs/unusable_level.hpp"
#endif

namespace metamr {

#ifdef METAMR_WITH_CUDA

GpuSurvey survey_gpus() {
  GpuSurvey survey{.devices = {}, .why_none = Cuda::why_unavailable()};
  for (int device = 0; device < Cuda::device_count(); ++device) survey.devices.push_back(Cuda::describe(device));
  return survey;
}

Level choose_leaf(const LeafOptions& options) {
  if (options.device == Device::cuda || (options.device == Device::automatic && Cuda::why_unavailable().empty())) {
    return Cuda{{.threads = options.threads, .memory_budget = options.memory_budget}};
  }
  return Cpu{{.threads = options.threads}};
}

#else

GpuSurvey survey_gpus() { return {.devices = {}, .why_none = "this build has no CUDA support"}; }

Level choose_leaf(const LeafOptions& options) {
  if (options.device == Device::cuda) return detail::unusable_level("cannot run on a GPU: " + survey_gpus().why_none);
  return Cpu{{.threads = options.threads}};
}

#endif

}  // namespace metamr
