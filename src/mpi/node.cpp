#include "mpi/node.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "mpi/placement.hpp"

namespace metamr::detail {
namespace {

/// Null if the system refuses.
std::shared_ptr<std::byte> map_memory(const std::string& name, Index bytes, bool creates) {
  const int file = shm_open(name.c_str(), creates ? O_RDWR | O_CREAT | O_EXCL : O_RDWR, S_IRUSR | S_IWUSR);
  if (file < 0) return nullptr;
  const bool has_room = !creates || posix_fallocate(file, 0, bytes) == 0;
  void* const memory = has_room ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
  close(file);
  if (memory == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(memory), [bytes](std::byte* mapped) { munmap(mapped, bytes); }};
}

}  // namespace

NodeShare share_node(Communicator& ranks, const std::vector<GpuId>& gpu_choices) {
  const Communicator node = ranks.on_this_node();
  const auto masks = node.all_gather_lists(allowed_cores());
  const int cores = cores_of(node.rank(), masks, node.all_gather_lists(core_quotas()));
  ranks.set_crowded(cores == 0);
  return {.gpu = gpu_of(node.rank(), node.all_gather_lists(gpu_choices)), .cores = std::max(cores, 1)};
}

std::shared_ptr<std::byte> share_memory(const Communicator& ranks, Index bytes,
                                        const std::function<bool(std::byte*)>& prepare) {
  if (ranks.on_this_node().size() < ranks.size()) return nullptr;
  const auto name_of = [](std::uint64_t key) { return text("/metamr-", key); };
  const bool is_first = ranks.rank() == 0;
  std::uint64_t key = (static_cast<std::uint64_t>(getpid()) << 32U) + std::random_device{}();
  std::shared_ptr<std::byte> memory = is_first ? map_memory(name_of(key), bytes, true) : nullptr;
  const auto remove_name = [&](const std::uint64_t* named) { shm_unlink(name_of(*named).c_str()); };
  const std::unique_ptr<const std::uint64_t, decltype(remove_name)> name{&key, remove_name};  // rank 0 may die
  key = ranks.all_gather(key).front();
  if (!is_first) memory = map_memory(name_of(key), bytes, false);
  const bool is_ready = memory && (!prepare || prepare(memory.get()));
  const bool all_are_ready = std::ranges::min(ranks.all_gather(is_ready ? 1 : 0)) == 1;
  return all_are_ready ? memory : nullptr;
}

}  // namespace metamr::detail
