#include <atomic>
#include <filesystem>
#include <limits>

#include "data/host_memory.hpp"
#include "files/files.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/data/schema_file.hpp"

namespace test {
namespace {

using namespace metamr;
using namespace std::string_literals;

bool is_mapped(const std::string& path) { return content_of("/proc/self/maps").find(path) != std::string::npos; }

TEST_CASE("a .npy file is mapped on request, or when memory is short") {
  const std::string path =
      shared_file("mapped.npy", npy("<f4", "(3, 4)", stored<float>({0, 1, 2, 3, 0, 4, 5, 6, 0, 7, 8, 9})));
  for (const LoadOptions& options :
       {LoadOptions{.ignore = {0}, .map = FileMapping::always}, {.ignore = {0}, .host_memory = 20}}) {
    const auto data = load<float>(cluster(), path, options);
    const Whole table = whole_of(data);
    CHECK(table.x == Numbers{1, 2, 4, 5, 7, 8});
    CHECK(table.y == Numbers{3, 6, 9});
    if (cluster().space() == Space::host) CHECK(is_mapped(path) == (data.local_rows() > 0));
  }
  const auto data = load<float>(cluster(), path);
  CHECK_FALSE(is_mapped(path));
}

TEST_CASE("what cannot be mapped is refused, and mapped values are checked") {
  const LoadOptions always{.map = FileMapping::always};
  const std::string values = stored<float>({1, 2, 3, 4, 5, 6, 7, 8});
  const std::string file = npy("<f4", "(2, 4)", values);
  for (const std::string& other : {gzipped(file), npy("<f4", "(2, 4)", values, true), npy(">f4", "(2, 4)", values),
                                   npy("<i4", "(2, 4)", values), "1,2\n"s}) {
    CHECK_THAT(refusal<float>(other, always), contains("cannot be mapped; save it as one .npy file of float32"));
  }
  CHECK_THAT(refusal<double>(file, always), contains("float64"));
  CHECK_THAT(refusal<float>(file, {.ignore = {1}, .map = FileMapping::always}), contains("one run of columns"));
  const double nan = std::numeric_limits<double>::quiet_NaN();
  CHECK_THAT(refusal<float>(npy("<f4", "(2, 2)", stored<float>({1, 2, nan, 4})), always),
             contains("row 2, column 1: NaN"));
}

TEST_CASE("the ranks of a node share its memory") {
  const std::string text = "1,2\n3,4\n5,6\n7,8\n9,0\n";
  if (std::ranges::count(all_gather(cluster(), cluster().space()), Space::device) > 0) return;
  CHECK(loaded(text, {.host_memory = 80}).y.size() == 5);
  CHECK_THAT(
      refusal(text, {.host_memory = 79}),
      contains("input: the data takes 1 MiB of memory on one node, but it has 0 MiB available; give --dtype f32"));
  CHECK_THAT(refusal(text, {.one_hot = true, .host_memory = 80}), contains("its 5 classes take a column each"));
}

TEST_CASE("the needs of a node's ranks add up, however the ranks are placed", "[nine]") {
  constexpr Index mebibyte = Index{1} << 20;
  const int ranks = cluster().ranks();
  for (const int in_a_row : {1, 2, 9}) {
    const auto node_of = [&](int rank) { return static_cast<std::uint64_t>(rank / in_a_row % 2 + 5); };
    const auto need_of = [&](std::uint64_t node) {
      Index need = 0;
      for (int rank = 0; rank < ranks; ++rank) need += node_of(rank) == node ? rank + 1 : 0;
      return need;
    };
    const std::uint64_t own = node_of(cluster().rank());
    const std::uint64_t last = node_of(ranks - 1);
    const auto bytes = static_cast<double>((cluster().rank() + 1) * mebibyte);
    const detail::MemoryPool enough{own, need_of(own) * mebibyte};
    const detail::MemoryPool tight{own, enough.available - (own == last ? 1 : 0)};
    const std::string lack = detail::text("the data takes ", need_of(last), " MiB of memory on one node, but ");
    const std::string left = detail::text(need_of(last) - 1, " MiB available");
    CHECK(detail::memory_shortage(cluster(), {enough, enough}, bytes) == std::nullopt);
    CHECK(detail::memory_shortage(cluster(), {tight, tight}, bytes) == detail::text(lack, "it has ", left));
    CHECK(detail::memory_shortage(cluster(), {enough, tight}, bytes) ==
          detail::text(lack, "its control group leaves ", left));
  }
}

TEST_CASE("dense rows that are compressed count by their values that are not 0") {
  std::string few;
  std::string many;
  for (int row = 0; row < 20; ++row) {
    few += "0,0,7,0,1\n";
    many += "5,3,7,2,1\n";
  }
  const auto load_all = [](const std::string& text) {
    return whole_of(load_sparse<double>(cluster(), shared_file("input", text), {.host_memory = 1200}));
  };
  for (const std::string& text : {few, gzipped(few)}) CHECK(load_all(text).x == loaded(few).x);
  CHECK_THAT(cause_of([&] { load_all(many); }), contains("input: the data takes") && contains("give --dtype f32"));
}

TEST_CASE("available memory is what the node and the tightest control group leave") {
  const Scratch root;
  const auto write = [&](const std::string& name, const std::string& content) {
    std::filesystem::create_directories(std::filesystem::path{root / name}.parent_path());
    root.write(name, content);
  };
  write("proc/meminfo", "MemTotal: 900 kB\nMemAvailable:   500 kB\n");
  CHECK(detail::host_memory(root.path()).node.available == 512'000);
  CHECK(detail::host_memory(root.path()).group.available == std::numeric_limits<Index>::max());

  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/step/memory.max", "max\n");
  write("sys/fs/cgroup/job/memory.max", "1000\n");
  write("sys/fs/cgroup/job/memory.current", "700\n");
  write("sys/fs/cgroup/job/memory.stat", "anon 400\ninactive_file 200\nactive_file 100\n");
  CHECK(detail::host_memory(root.path()).group.available == 600);

  write("proc/self/cgroup", "5:cpu:/memory\n4:memory:/job\n");
  write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "300\n");
  write("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "100\n");
  CHECK(detail::host_memory(root.path()).group.available == 200);
}

TEST_CASE("a count in a model file must be a whole number") {
  for (const std::string count : {"287322222222222222222222222222222222222222222222", "1.5"}) {
    for (const char* key : {"roles", "libsvm"}) {
      CHECK_THROWS_WITH(stored_schema({.kind = "", .metadata = {{key, "[" + count + ",1]"}}}),
                        contains("is malformed"));
    }
    const std::string header = R"({"t":{"dtype":"U8","data_offsets":[0,0],"shape":[)" + count + "]}}";
    const std::string path = shared_file("model", stored<std::int64_t>({static_cast<double>(header.size())}) + header);
    CHECK_THROWS_WITH(load_tensors(cluster(), path), contains("its header is malformed"));
  }
}

TEST_CASE("one rank's on_progress ends a load on all ranks, at any step") {
  std::string table;
  std::string pairs;
  for (int row = 0; row < 10; ++row) {
    table += "1,2\n";
    pairs += "1 1:2\n";
  }
  const std::string numbers = stored<float>(Numbers(20, 1));
  for (const std::string& content :
       {table, gzipped(table), pairs, npy("<f4", "(10, 2)", numbers), npy("<f4", "(10, 2)", numbers, true)}) {
    const std::string path = shared_file("input", content);
    std::atomic<Index> calls = 0;
    Index last_call = -1;
    const LoadOptions options{.one_hot = true, .partition = {.kind = Partition::Kind::round_robin}, .on_progress = [&] {
                                if (++calls == last_call && cluster().rank() == cluster().ranks() - 1)
                                  throw Error{"enough"};
                              }};
    load<float>(cluster(), path, options);
    const Index steps = all_gather(cluster(), calls.load()).back();
    CHECK(steps > 3);
    for (const Index step : {Index{1}, steps / 2, steps}) {
      calls = 0;
      last_call = step;
      CHECK(cause_of([&] { load<float>(cluster(), path, options); }) == "enough");
    }
  }
}

TEST_CASE("on_progress is called on every rank before any reads") {
  const LoadOptions options{.on_progress = [] {
    if (is_last_rank()) throw Error{"enough"};
  }};
  const std::string path = shared_file("input", "1,2\n");
  CHECK(cause_of([&] { is_sparse(cluster(), path, options); }) == "enough");
}

// These inputs are large, so they run at one rank count only.
TEST_CASE("a file beyond a limit is refused", "[.limits]") {
  const auto cause = [](const std::string& content) {
    const std::string path = shared_file("input", content);
    return cause_of([&] { load<double>(cluster(), path); });
  };
  std::string rows;
  for (int row = 0; row < 20'000; ++row) rows += "1,2\n";
  const std::string mebibyte = gzipped(std::string(1 << 20, ' ') + '\n', 9);
  std::string bomb = gzipped(rows);
  for (int member = 0; member < 300; ++member) bomb += mebibyte;
  CHECK_THAT(cause(gzipped(npy("|u1", "(1, 2)", "")) + bomb), contains("unpacks to more than 500 times its size"));
  CHECK_THAT(cause(rows + std::string((64 << 20) + 1, '7') + "\n1,2\n"),
             contains("line 20001: the line is longer than 64 MiB"));
  CHECK_THAT(cause("\x93NUMPY\x02\0\xff\xff\xff\x7f"s), contains("header is longer than 1 MiB"));
  CHECK_THAT(refusal("1" + std::string(1 << 22, ',') + "1\n", {.text = {.delimiter = ','}}),
             contains("at most 4194304 cells"));
  CHECK_THAT(refusal(std::string(1001, 'i') + "\t1:2:3\n"), contains("is no id; give 1 to 1000 bytes"));
}

}  // namespace
}  // namespace test
