#include "data/host_memory.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <functional>
#include <map>
#include <tuple>

#include "exchange/scan.hpp"

namespace metamr::detail {
namespace {

namespace fs = std::filesystem;

std::string first_line(const fs::path& path) {
  std::string line;
  std::getline(std::ifstream{path}, line);
  return line;
}

/// The number that follows the word `key`, or that the file starts with if there is no key.
std::optional<Index> number_in(const fs::path& path, const std::string& key = "") {
  std::ifstream file{path};
  for (std::string word; word != key && file >> word;) continue;
  Index number = 0;
  return file >> number ? std::optional{number} : std::nullopt;
}

/// The names of one version of control groups.
struct GroupFiles {
  const char* mount;
  const char* limit;
  const char* usage;
  const char* prefix;  ///< of the entries of memory.stat
};

constexpr GroupFiles version_1{"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"};
constexpr GroupFiles version_2{"sys/fs/cgroup", "memory.max", "memory.current", ""};

void tighten(const fs::path& folder, const GroupFiles& files, HostMemory& memory) {
  const auto limit = number_in(folder / files.limit);
  if (!limit) return;
  Index used = number_in(folder / files.usage).value_or(0);
  for (const char* cache : {"active_file", "inactive_file"}) {
    used -= number_in(folder / "memory.stat", text(files.prefix, cache)).value_or(0);
  }
  const Index available = std::max<Index>(0, *limit - std::max<Index>(0, used));
  struct stat status {};
  ::stat(folder.c_str(), &status);
  if (available < memory.group.available) memory.group = {memory.node.key + status.st_ino + 1, available};
}

std::string in_mebibytes(double bytes) { return text(static_cast<Index>(std::min(bytes / 0x1p20, 0x1p62)), " MiB"); }

/// What some ranks ask of one pool.
struct Demand {
  MemoryPool pool{};
  bool is_group = false;
  double bytes = 0;

  void add(const Demand& more) {
    *this = {{more.pool.key, std::min(pool.available, more.pool.available)}, more.is_group, bytes + more.bytes};
  }

  double lack() const { return bytes - static_cast<double>(pool.available); }
};

/// Collective. Each pool's whole demand, on one of the ranks. Neighbours that share a pool add theirs up first, so
/// that one message tells of them all.
std::vector<Demand> whole_demands(const Level& level, const std::array<Demand, 2>& own) {
  struct LastRun {
    Demand demand;
    bool is_only = true;
  };
  const auto join = [](std::array<LastRun, 2> lower, const std::array<LastRun, 2>& higher) {
    for (std::size_t i = 0; i < lower.size(); ++i) {
      const bool goes_on = higher[i].is_only && higher[i].demand.pool.key == lower[i].demand.pool.key;
      goes_on ? lower[i].demand.add(higher[i].demand) : void(lower[i] = {higher[i].demand, false});
    }
    return lower;
  };
  const auto [before, all] = scan_ranks(level, std::array<LastRun, 2>{{{own[0]}, {own[1]}}}, join);
  std::vector<Message> messages;
  for (std::size_t i = 0; i < own.size(); ++i) {
    // A run is reported by the rank after it, and the last one by rank 0.
    const Demand& run = (level.rank() == 0 ? all : before)[i].demand;
    const bool has_ended = level.rank() == 0 || run.pool.key != own[i].pool.key;
    if (has_ended && run.pool.available != MemoryPool{}.available) {
      messages.push_back({static_cast<int>(run.pool.key % level.ranks()), to_bytes(run)});
    }
  }
  std::map<std::pair<bool, std::uint64_t>, Demand> pools;
  for (const Message& message : deliver(level, std::move(messages))) {
    const auto run = from_bytes<Demand>(message.bytes);
    pools[{run.is_group, run.pool.key}].add(run);
  }
  std::vector<Demand> demands;
  demands.reserve(pools.size());
  for (const auto& [key, demand] : pools) demands.push_back(demand);
  return demands;
}

/// A node that lacks memory comes before a control group.
Demand graver(const Demand& a, const Demand& b) {
  const auto gravity = [](const Demand& one) { return std::tuple{one.lack() > 0, !one.is_group, one.lack()}; };
  return gravity(b) > gravity(a) ? b : a;
}

}  // namespace

HostMemory host_memory(const fs::path& root) {
  HostMemory memory;
  memory.node.key = std::hash<std::string>{}(first_line(root / "proc/sys/kernel/random/boot_id") +
                                             first_line(root / "proc/sys/kernel/hostname"));
  if (const auto kibibytes = number_in(root / "proc/meminfo", "MemAvailable:"))
    memory.node.available = *kibibytes << 10;

  std::ifstream groups{root / "proc/self/cgroup"};
  for (std::string line; std::getline(groups, line);) {  // number:controllers:/path
    const bool unified = line.starts_with("0::");
    const auto slash = line.find('/');
    if (slash == std::string::npos || (!unified && line.find("memory") > slash)) continue;
    const GroupFiles& files = unified ? version_2 : version_1;
    fs::path folder = root / files.mount;
    tighten(folder, files, memory);
    for (const fs::path& step : fs::path{line.substr(slash + 1)}) tighten(folder /= step, files, memory);
  }
  return memory;
}

std::optional<std::string> memory_shortage(const Level& level, double bytes, std::optional<Index> most) {
  HostMemory memory = host_memory();
  if (most) memory.node.available = std::min(memory.node.available, *most);
  return memory_shortage(level, memory, bytes);
}

std::optional<std::string> memory_shortage(const Level& level, const HostMemory& memory, double bytes) {
  Demand worst;
  for (const Demand& demand : whole_demands(level, {{{memory.node, false, bytes}, {memory.group, true, bytes}}})) {
    worst = graver(worst, demand);
  }
  worst = scan_ranks(level, worst, graver).all;
  if (worst.lack() <= 0) return std::nullopt;
  return text("the data takes ", in_mebibytes(worst.bytes + 0x1p20 - 1), " of memory on one node, but ",
              worst.is_group ? "its control group leaves " : "it has ",
              in_mebibytes(static_cast<double>(worst.pool.available)), " available");
}

}  // namespace metamr::detail
