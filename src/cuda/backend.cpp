#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "cuda/kernels.hpp"
#include "metamr/core/threads.hpp"
#include "metamr/cuda/launch.hpp"

namespace metamr {
namespace {

cudaEvent_t event_of(const detail::QueuePoint& point) { return static_cast<cudaEvent_t>(point.get()); }

/// Whether the process has opened this GPU. Only the driver can tell without opening it.
bool has_context(int device) {
  using Query = int (*)(int, unsigned*, int*);
  static const Query query = [] {
    void* const driver = dlopen("libcuda.so.1", RTLD_NOLOAD | RTLD_LAZY);
    return reinterpret_cast<Query>(driver == nullptr ? nullptr : dlsym(driver, "cuDevicePrimaryCtxGetState"));
  }();
  unsigned flags = 0;
  int active = 0;
  return query == nullptr || query(device, &flags, &active) != 0 || active != 0;
}

class CudaBackend final : public detail::CudaKernels {
 public:
  explicit CudaBackend(const CudaOptions& options)
      : options_(options), threads_(detail::choose_threads(options.threads, detail::usable_cores())) {
    if (options.memory_budget && *options.memory_budget <= 0) detail::fail("a memory budget must be above 0");
    data_budget().limit = options.memory_budget;
  }
  CudaBackend(const CudaBackend&) = delete;
  CudaBackend& operator=(const CudaBackend&) = delete;

  // Errors are ignored here: at the program's end the CUDA runtime may be gone already.
  ~CudaBackend() override {
    if (!opened_) return;
    drop_handles();
    trim_scratch();
    cudaFree(flags_.finished_blocks);
    cudaFreeHost(fault_box_);
    cudaFreeHost(staging_);
    if (!options_.stream) cudaStreamDestroy(context_.stream);
    for (cudaStream_t own : {recorder_, side_, copier_}) {
      if (own != nullptr) cudaStreamDestroy(own);
    }
  }

  const CudaContext& context() override {
    if (!opened_) open(std::nullopt);
    return context_;
  }

  detail::KernelFlags flags() {
    context();
    return flags_;
  }

  Space space() const override { return Space::device; }
  int threads() const override { return threads_; }
  std::string description() override { return Cuda::describe(context().device); }

  void place(const detail::NodeShare& share) override {
    threads_ = detail::choose_threads(options_.threads, share.cores);
    if (!opened_) open(share.gpu.choice);
    sharing_ranks_ = share.gpu.ranks;
  }

  // Each task may see other GPUs under the same numbers. What is wrong with a GPU is told when it is opened.
  std::vector<detail::GpuId> gpu_choices() override {
    std::optional<int> settled = opened_ ? context_.device : options_.device;
    if (int current = 0; !settled && options_.stream && cudaGetDevice(&current) == cudaSuccess) settled = current;
    std::vector<detail::GpuId> choices;
    for (int device = 0; device < Cuda::device_count(); ++device) {
      if (settled.value_or(device) != device) continue;
      cudaDeviceProp properties{};
      if (cudaGetDeviceProperties(&properties, device) != cudaSuccess) cudaGetLastError();
      std::memcpy(choices.emplace_back().data(), &properties.uuid, sizeof(detail::GpuId));
    }
    return choices;
  }

  void with_device_current(const std::function<void()>& work) override {
    const CudaScope cuda{context()};
    work();
  }

  void* native_stream() override { return context().stream; }

  std::byte* allocate(Index bytes) override {
    const CudaScope cuda{context()};
    void* block = nullptr;
    if (cudaMalloc(&block, static_cast<std::size_t>(bytes)) == cudaSuccess) return static_cast<std::byte*>(block);
    cudaGetLastError();
    trim_scratch();
    const cudaError_t status = cudaMalloc(&block, static_cast<std::size_t>(bytes));
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      throw OutOfMemory{detail::text("out of GPU memory: cannot allocate ", bytes, " bytes on GPU ", cuda.device)};
    }
    check_cuda(status, "allocating memory");
    return static_cast<std::byte*>(block);
  }

  void release(std::byte* block) noexcept override { cudaFree(block); }

  std::shared_ptr<std::byte> allocate_pinned(Index bytes) override {
    const CudaScope cuda{context()};
    void* block = nullptr;
    if (cudaMallocHost(&block, static_cast<std::size_t>(bytes)) != cudaSuccess) {
      cudaGetLastError();
      throw OutOfMemory{detail::text("out of pinned host memory: cannot allocate ", bytes, " bytes")};
    }
    return {static_cast<std::byte*>(block), cudaFreeHost};
  }

  // Ranks on one GPU look at the same time, so each keeps to its share of the whole as well.
  Index spare_bytes() override {
    const CudaScope cuda{context()};
    std::size_t free = 0;
    std::size_t total = 0;
    check_cuda(cudaMemGetInfo(&free, &total), "measuring free memory");
    const Index share = static_cast<Index>(total) / sharing_ranks_;
    const Index room = std::min(static_cast<Index>(free) + idle_scratch_bytes(), share - data_budget().held);
    return room - std::min(room / 2, std::max(share / 16, Index{1} << 30));
  }

  bool reaches(const void* address) override {
    const cudaPointerAttributes attributes = attributes_of(address);
    return attributes.type == cudaMemoryTypeManaged ||
           (attributes.type == cudaMemoryTypeDevice && attributes.device == context_.device);
  }

  bool is_pinned(const void* address) override {
    const cudaPointerAttributes attributes = attributes_of(address);
    return attributes.type == cudaMemoryTypeHost && attributes.devicePointer == address;
  }

  detail::FaultBox* fault_box() override {
    context();
    return fault_box_;
  }

  void copy(void* to, const void* from, Index bytes) override {
    const CudaScope cuda{context()};
    check_cuda(cudaMemcpyAsync(to, from, static_cast<std::size_t>(bytes), cudaMemcpyDefault, cuda.stream), "copying");
  }

  void copy_rows(MatrixView<std::byte> to, MatrixView<const std::byte> from) override {
    if (to.stride() == to.columns() && from.stride() == to.columns()) {
      return copy(to.data(), from.data(), to.rows() * to.columns());
    }
    const CudaScope cuda{context()};
    const auto size = [](Index count) { return static_cast<std::size_t>(count); };
    check_cuda(cudaMemcpy2DAsync(to.data(), size(to.stride()), from.data(), size(from.stride()), size(to.columns()),
                                 size(to.rows()), cudaMemcpyDefault, cuda.stream),
               "copying");
  }

  void zero(void* block, Index bytes) override {
    const CudaScope cuda{context()};
    check_cuda(cudaMemsetAsync(block, 0, static_cast<std::size_t>(bytes), cuda.stream), "clearing memory");
  }

  void fence() override {
    const CudaScope cuda{context()};
    check_cuda(cudaStreamSynchronize(cuda.stream), "running queued work");
    // Beside the main stream, a kernel may be about to report.
    if (*flags_.fault != 0) detail::throw_on(static_cast<detail::Fault>(std::exchange(*flags_.fault, 0)));
  }

  void wait_for(const detail::QueuePoint& point) override {
    check_cuda(cudaEventSynchronize(event_of(point)), "running queued work");
  }

  bool has_reached(const detail::QueuePoint& point) override {
    const cudaError_t status = cudaEventQuery(event_of(point));
    if (status == cudaErrorNotReady) {
      cudaGetLastError();  // or the next launch's check would report it
      return false;
    }
    check_cuda(status, "running queued work");
    return true;
  }

  void follow(const detail::QueuePoint& point) override {
    const CudaScope cuda{context()};
    check_cuda(cudaStreamWaitEvent(cuda.stream, event_of(point)), "ordering work");
  }

  void copy_beside(void* to, const void* from, Index bytes, detail::QueuePoint& point) override {
    const CudaScope cuda{context()};
    const char* const action = "copying on a second stream";
    if (copier_ == nullptr) check_cuda(cudaStreamCreateWithFlags(&copier_, cudaStreamNonBlocking), action);
    check_cuda(cudaStreamWaitEvent(copier_, event_of(point)), action);
    check_cuda(cudaMemcpyAsync(to, from, static_cast<std::size_t>(bytes), cudaMemcpyDefault, copier_), action);
    check_cuda(cudaEventRecord(event_of(point), copier_), action);
  }

  void note(detail::QueuePoint& point) override {
    const CudaScope cuda{context()};
    if (!point) {
      cudaEvent_t event = nullptr;
      check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "making an event");
      point = std::shared_ptr<CUevent_st>{event, cudaEventDestroy};
    }
    const bool recording = recorder_ != nullptr && cuda.stream == recorder_;
    check_cuda(cudaEventRecordWithFlags(event_of(point), cuda.stream, recording ? cudaEventRecordExternal : 0),
               "recording an event");
  }

  void beside(const detail::QueuePoint& point, const std::function<void()>& work) override {
    const CudaScope cuda{context()};
    const char* const action = "queueing work on a second stream";
    constexpr int urgent = -1;  // its short kernels need not wait for the end of a long one
    if (side_ == nullptr) check_cuda(cudaStreamCreateWithPriority(&side_, cudaStreamNonBlocking, urgent), action);
    check_cuda(cudaStreamWaitEvent(side_, event_of(point)), action);
    context_.stream = side_;
    try {
      work();
      note(side_end_);
    } catch (...) {
      context_.stream = cuda.stream;
      cudaStreamSynchronize(side_);
      throw;
    }
    context_.stream = cuda.stream;
    follow(side_end_);
  }

  std::byte* staging(Index bytes) override {
    if (bytes > staging_bytes_) {
      const CudaScope cuda{context()};
      check_cuda(cudaStreamSynchronize(cuda.stream), "running queued work");
      cudaFreeHost(std::exchange(staging_, nullptr));
      staging_bytes_ = 0;
      const Index rounded = round_up(bytes, Index{64} << 10);
      check_cuda(cudaMallocHost(&staging_, static_cast<std::size_t>(rounded)), "allocating pinned host memory");
      staging_bytes_ = rounded;
    }
    return static_cast<std::byte*>(staging_);
  }

  // Capture runs on a stream of its own, as the caller's may be the default stream, which cannot be captured.
  std::function<void()> record(const std::function<void()>& enqueue) override {
    const CudaScope cuda{context()};
    if (recorder_ == nullptr)
      check_cuda(cudaStreamCreateWithFlags(&recorder_, cudaStreamNonBlocking), "making a stream");
    check_cuda(cudaStreamBeginCapture(recorder_, cudaStreamCaptureModeRelaxed), "starting a graph");
    context_.stream = recorder_;
    pin_scratch(true);
    std::exception_ptr failure;
    try {
      enqueue();
    } catch (...) {
      failure = std::current_exception();
    }
    pin_scratch(false);
    context_.stream = cuda.stream;
    cudaGraph_t captured = nullptr;
    const cudaError_t status = cudaStreamEndCapture(recorder_, &captured);
    const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> graph{captured, cudaGraphDestroy};
    if (failure) std::rethrow_exception(failure);
    check_cuda(status, "recording a graph");

    cudaGraphExec_t instance = nullptr;
    check_cuda(cudaGraphInstantiateWithFlags(&instance, graph.get(), 0), "preparing a graph");
    return [this, runnable = std::shared_ptr<CUgraphExec_st>{instance, cudaGraphExecDestroy}] {
      const CudaScope scope{context_};
      check_cuda(cudaGraphLaunch(runnable.get(), scope.stream), "replaying a graph");
    };
  }

 private:
  cudaPointerAttributes attributes_of(const void* address) {
    const CudaScope cuda{context()};
    cudaPointerAttributes attributes{};
    check_cuda(cudaPointerGetAttributes(&attributes, address), "looking up a pointer");
    return attributes;
  }

  int choose_device(std::optional<int> allotted) const {
    const int count = Cuda::device_count();
    if (options_.device) {
      if (*options_.device < 0 || *options_.device >= count) {
        detail::fail("there is no GPU ", *options_.device, ": ", count, " visible");
      }
      return *options_.device;
    }
    if (allotted && !options_.stream) return *allotted;
    int current = 0;
    check_cuda(cudaGetDevice(&current), "finding the current GPU");
    return current;
  }

  void open(std::optional<int> allotted) {
    if (const std::string reason = Cuda::why_unavailable(); !reason.empty())
      detail::fail("cannot run on a GPU: ", reason);
    context_.device = choose_device(allotted);
    const CudaScope cuda{context_};
    const char* const action = "opening the GPU";
    check_cuda(cudaDeviceGetAttribute(&context_.multiprocessors, cudaDevAttrMultiProcessorCount, cuda.device), action);
    check_cuda(cudaDeviceGetAttribute(&context_.shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, cuda.device),
               action);
    check_cuda(cudaMallocHost(reinterpret_cast<void**>(&fault_box_), sizeof *fault_box_), action);
    std::memset(fault_box_, 0, sizeof *fault_box_);
    flags_.fault = &fault_box_->fault;
    check_cuda(cudaMalloc(reinterpret_cast<void**>(&flags_.finished_blocks), sizeof(unsigned)), action);
    if (options_.stream) {
      context_.stream = *options_.stream;
    } else {
      check_cuda(cudaStreamCreate(&context_.stream), action);
    }
    opened_ = true;
    zero(flags_.finished_blocks, sizeof(unsigned));
  }

  CudaOptions options_;
  int threads_;
  bool opened_ = false;
  detail::FaultBox* fault_box_ = nullptr;
  CudaContext context_;
  detail::KernelFlags flags_;
  cudaStream_t recorder_ = nullptr;
  cudaStream_t side_ = nullptr;
  detail::QueuePoint side_end_;
  cudaStream_t copier_ = nullptr;
  Index sharing_ranks_ = 1;
  void* staging_ = nullptr;
  Index staging_bytes_ = 0;
};

CudaBackend& backend_of(const Level& level) {
  if (level.space() != Space::device) detail::fail("this level runs on the CPU, not a GPU");
  return static_cast<CudaBackend&>(level.backend());
}

}  // namespace

detail::KernelFlags detail::kernel_flags(const Level& level) { return backend_of(level).flags(); }

Cuda::Cuda(const CudaOptions& options) : DeviceLevel(detail::make_level(std::make_shared<CudaBackend>(options))) {}

CudaScope::CudaScope(const Level& level) : CudaScope(backend_of(level).context()) {}

CudaScope::CudaScope(const CudaContext& context) : CudaContext(context) {
  check_cuda(cudaGetDevice(&previous_device_), "finding the current GPU");
  if (previous_device_ == device) return;
  // To select a GPU opens it, which takes hundreds of MiB from the rank that it belongs to.
  if (!has_context(previous_device_)) previous_device_ = device;
  check_cuda(cudaSetDevice(device), "selecting a GPU");
}

CudaScope::~CudaScope() {
  if (previous_device_ != device) cudaSetDevice(previous_device_);
}

}  // namespace metamr
