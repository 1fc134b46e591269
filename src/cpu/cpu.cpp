#include "metamr/cpu/cpu.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

namespace metamr {
namespace {

constexpr Index huge_page = Index{2} << 20;

bool has_loaded_cuda_driver() {
  const auto is_driver = [](dl_phdr_info* library, std::size_t /*size*/, void* /*unused*/) {
    return std::strstr(library->dlpi_name, "libcuda.so") != nullptr ? 1 : 0;
  };
  return dl_iterate_phdr(is_driver, nullptr) != 0;
}

/// Whether only a GPU can read `address`. It asks the CUDA driver if the program has loaded one, and loads none.
bool is_device_memory(const void* address) {
  if (!has_loaded_cuda_driver()) return false;  // or dlopen would search the disk for it
  void* driver = dlopen("libcuda.so.1", RTLD_NOLOAD | RTLD_LAZY);
  if (driver == nullptr) return false;
  // From cuda.h, which a build without CUDA lacks.
  std::array attributes{2, 8};  // the memory's type, and whether it is managed
  constexpr unsigned device_memory = 2;
  // Unlike the call for one attribute, this one takes plain host memory for no error, which tools would report.
  using Query = int (*)(unsigned, int*, void**, std::uintptr_t);
  const auto query = reinterpret_cast<Query>(dlsym(driver, "cuPointerGetAttributes"));
  unsigned type = 0;
  unsigned managed = 0;
  std::array<void*, 2> answers{&type, &managed};
  const bool known =
      query != nullptr && query(2, attributes.data(), answers.data(), reinterpret_cast<std::uintptr_t>(address)) == 0;
  dlclose(driver);
  return known && type == device_memory && managed == 0;
}

class CpuBackend final : public detail::Runtime {
 public:
  explicit CpuBackend(int threads)
      : requested_threads_(threads), threads_(detail::choose_threads(threads, detail::usable_cores())) {}
  CpuBackend(const CpuBackend&) = delete;
  CpuBackend& operator=(const CpuBackend&) = delete;
  ~CpuBackend() override { trim_scratch(); }

  Space space() const override { return Space::host; }
  int threads() const override { return threads_; }
  void place(const detail::NodeShare& share) override {
    threads_ = detail::choose_threads(requested_threads_, share.cores);
  }

  std::string description() override {
    return detail::text("CPU, ", threads_, threads_ == 1 ? " thread, " : " threads, ", 8 * vector_bytes(),
                        "-bit vectors");
  }

  std::byte* allocate(Index bytes) override {
    const Index alignment = bytes >= 2 * huge_page ? huge_page : 2 * detail::cpu_tuning::cache_line;
    const auto size = static_cast<std::size_t>(round_up(bytes, alignment));
    void* block = std::aligned_alloc(static_cast<std::size_t>(alignment), size);
    if (block == nullptr) throw OutOfMemory{detail::text("out of host memory: cannot allocate ", bytes, " bytes")};
    if (alignment == huge_page) madvise(block, size, MADV_HUGEPAGE);
    return static_cast<std::byte*>(block);
  }

  void release(std::byte* block) noexcept override { std::free(block); }
  std::shared_ptr<std::byte> allocate_pinned(Index bytes) override { return {allocate(bytes), std::free}; }
  Index spare_bytes() override { return std::numeric_limits<Index>::max(); }
  bool reaches(const void* address) override { return !is_device_memory(address); }

  void copy(void* to, const void* from, Index bytes) override {
    if (bytes > 0) std::memcpy(to, from, static_cast<std::size_t>(bytes));
  }

  void copy_rows(MatrixView<std::byte> to, MatrixView<const std::byte> from) override {
    for (Index i = 0; i < to.rows(); ++i) copy(to[i].data(), from[i].data(), to.columns());
  }

  void zero(void* block, Index bytes) override {
    if (bytes > 0) std::memset(block, 0, static_cast<std::size_t>(bytes));
  }

  void permute(View<Index> positions, const Permutation& order, Index first) override {
    for (Index i = 0; i < positions.size(); ++i) positions[i] = order[first + i];
  }

  void gather(MatrixView<std::byte> to, MatrixView<const std::byte> from, View<const Index> positions) override {
    for (Index i = 0; i < positions.size(); ++i) copy(to[i].data(), from[positions[i]].data(), to.columns());
  }

  void gather(MatrixView<std::byte> to, View<const std::byte* const> rows) override {
    for (Index i = 0; i < rows.size(); ++i) copy(to[i].data(), rows[i], rows[i] != nullptr ? to.columns() : 0);
  }

  void scatter(MatrixView<std::byte> to, MatrixView<const std::byte> from, const Index* positions) override {
    for (Index i = 0; i < from.rows(); ++i) copy(to[positions[i]].data(), from[i].data(), to.columns());
  }

  Index find_nonzero(MatrixView<const std::byte> cells, Index* positions) override {
    Index count = 0;
    for (Index i = 0; i < cells.rows(); ++i) {
      if (std::ranges::any_of(cells[i], [](std::byte bits) { return bits != std::byte{}; })) positions[count++] = i;
    }
    return count;
  }

  void add_up(View<Index> counts) override { std::partial_sum(counts.begin(), counts.end(), counts.begin()); }
  void fence() override {}

  std::byte* staging(Index bytes) override {
    if (static_cast<Index>(staging_.size()) < bytes) staging_.resize(static_cast<std::size_t>(bytes));
    return staging_.data();
  }

  std::function<void()> record(const std::function<void()>& enqueue) override { return enqueue; }

  const HostLevel& worker(int index) {
    while (static_cast<int>(workers_.size()) <= index) workers_.push_back(Cpu{{.threads = 1}});
    return workers_[static_cast<std::size_t>(index)];
  }

 private:
  int requested_threads_;
  int threads_;
  std::vector<std::byte> staging_;
  std::deque<HostLevel> workers_;
};

}  // namespace

Cpu::Cpu(const CpuOptions& options) : HostLevel(detail::make_level(std::make_shared<CpuBackend>(options.threads))) {}

const HostLevel& detail::worker_level(const HostLevel& level, int index) {
  return dynamic_cast<CpuBackend&>(level.backend()).worker(index);
}

}  // namespace metamr
