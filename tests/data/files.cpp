#include "data/files.hpp"

#include <zlib.h>

#include <cstring>

#include "metamr/core/collectives.hpp"
#include "metamr/jobs/device_choice.hpp"

namespace test {
namespace {

using namespace metamr;

const std::string& shared_folder() {
  static const Scratch mine;
  static const std::string first = all_gather(cluster(), mine.path()).front();
  return first;
}

std::string without_folder(std::string message) {
  const std::string folder = shared_folder() + "/";
  for (auto at = message.find(folder); at != std::string::npos; at = message.find(folder)) {
    message.erase(at, folder.size());
  }
  return message;
}

template <class T>
Numbers gathered(const T* shard, Index count) {
  std::string bytes(count * sizeof(T), '\0');
  if (count > 0) cluster().backend().copy(bytes.data(), shard, std::ssize(bytes));
  cluster().fence();
  Numbers all;
  for (const std::string& theirs : all_gather(cluster(), bytes)) {
    for (std::size_t at = 0; at < theirs.size(); at += sizeof(T)) {
      T value{};
      std::memcpy(&value, &theirs[at], sizeof(T));
      all.push_back(value);
    }
  }
  return all;
}

}  // namespace

std::string shared_path(const std::string& name) { return shared_folder() + "/" + name; }

std::string shared_file(const std::string& name, const std::string& content) {
  std::string path = shared_path(name);
  cluster().meet();
  if (cluster().rank() == 0) std::ofstream{path, std::ios::binary} << content;
  cluster().meet();
  return path;
}

std::string gzipped(const std::string& content) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
  std::vector<Bytef> plain(content.begin(), content.end());
  std::string packed(deflateBound(&stream, plain.size()), '\0');
  stream.next_in = plain.data();
  stream.avail_in = plain.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

template <class T>
Whole loaded(const std::string& content, const LoadOptions& options) {
  const Level& level = cluster();
  const Dataset<T> data = load<T>(level, shared_file("input", content), options);
  const Rows<T>& rows = data.records(level);
  CHECK(rows.size() == even_share(data.rows(), level.rank(), level.ranks()).count);
  return {data.columns(), gathered(rows.x.data(), rows.size() * data.columns()),
          gathered(rows.y.data(), rows.size() * data.targets()),
          gathered(rows.weights, rows.weights != nullptr ? rows.size() : 0), data.schema()};
}

std::string cause_of(const std::function<void()>& work) {
  std::string cause = "nothing was thrown";
  try {
    work();
  } catch (const RankError& error) {
    cause = error.cause();
  }
  CHECK(all_gather(cluster(), cause).front() == cause);
  return without_folder(cause);
}

template <class T>
std::string refusal(const std::string& content, const LoadOptions& options) {
  const std::string path = shared_file("input", content);
  std::string cause = cause_of([&] { load<T>(cluster(), path, options); });
  if (cluster().rank() > 0) return cause;
  try {
    load<T>(choose_leaf({.device = Device::cpu, .threads = 1}), path, options);
    FAIL_CHECK("one rank alone accepts the file");
  } catch (const Error& error) {
    CHECK(without_folder(error.what()) == cause);
  }
  return cause;
}

template Whole loaded<float>(const std::string&, const LoadOptions&);
template Whole loaded<double>(const std::string&, const LoadOptions&);
template std::string refusal<float>(const std::string&, const LoadOptions&);
template std::string refusal<double>(const std::string&, const LoadOptions&);

}  // namespace test
