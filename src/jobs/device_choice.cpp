#include "metamr/jobs/device_choice.hpp"

#include "metamr/cpu/cpu.hpp"

#ifdef METAMR_WITH_CUDA
#include "metamr/cuda/cuda.hpp"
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

namespace {

/// Stands in for a GPU in a build without CUDA. It throws at its first use, by when Ranks can tell all ranks.
class UnusableBackend final : public detail::Runtime {
 public:
  Space space() const override { return Space::device; }
  int threads() const override { return 1; }
  void release(std::byte* /*block*/) noexcept override {}

  std::string description() override { refuse(); }
  void place(const detail::NodeShare& /*share*/) override { refuse(); }
  std::byte* allocate(Index /*bytes*/) override { refuse(); }
  std::shared_ptr<std::byte> allocate_pinned(Index /*bytes*/) override { refuse(); }
  Index spare_bytes() override { refuse(); }
  bool reaches(const void* /*address*/) override { refuse(); }
  void copy(void* /*to*/, const void* /*from*/, Index /*bytes*/) override { refuse(); }
  void copy_rows(MatrixView<std::byte> /*to*/, MatrixView<const std::byte> /*from*/) override { refuse(); }
  void zero(void* /*block*/, Index /*bytes*/) override { refuse(); }
  void permute(View<Index> /*positions*/, const Permutation& /*order*/, Index /*first*/) override { refuse(); }
  void gather(MatrixView<std::byte> /*to*/, MatrixView<const std::byte> /*from*/, View<const Index> /*at*/) override {
    refuse();
  }
  void gather(MatrixView<std::byte> /*to*/, View<const std::byte* const> /*rows*/) override { refuse(); }
  void scatter(MatrixView<std::byte> /*to*/, MatrixView<const std::byte> /*from*/,
               const Index* /*positions*/) override {
    refuse();
  }
  Index find_nonzero(MatrixView<const std::byte> /*cells*/, Index* /*positions*/) override { refuse(); }
  void add_up(View<Index> /*counts*/) override { refuse(); }
  void fence() override { refuse(); }
  std::byte* staging(Index /*bytes*/) override { refuse(); }
  std::function<void()> record(const std::function<void()>& /*enqueue*/) override { refuse(); }

 private:
  [[noreturn]] static void refuse() { detail::fail("cannot run on a GPU: ", survey_gpus().why_none); }
};

}  // namespace

GpuSurvey survey_gpus() { return {.devices = {}, .why_none = "this build has no CUDA support"}; }

Level choose_leaf(const LeafOptions& options) {
  if (options.device == Device::cuda) return detail::make_level(std::make_shared<UnusableBackend>());
  return Cpu{{.threads = options.threads}};
}

#endif

}  // namespace metamr
