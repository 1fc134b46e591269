#include "metamr/data/partition.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/shared_memory.hpp"
#include "data/progress.hpp"
#include "data/shard_matrix.hpp"
#include "exchange/scan.hpp"
#include "metamr/core/blocks.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/stopwatch.hpp"
#include "metamr/core/threads.hpp"

namespace metamr {
namespace {

using detail::fail;

void check_root(const Level& level, int root) {
  if (root < 0 || root >= level.ranks()) fail("there is no rank ", root, " among ", level.ranks());
}

Holding holding_in(const Level& level, Index rows, const Partition& partition) {
  const Extent block = own_block(level, rows, partition);
  if (partition.kind == Partition::Kind::block) return {block.first, block.count};
  return {level.rank(), block.count, level.ranks()};
}

/// Host copies of some consecutive rows of a shard.
template <class T, class Matrix>
GatheredRows<T> fetch(const Level& level, const Rows<T, Matrix>& rows) {
  Backend& backend = level.backend();
  const auto append = [&](std::vector<T>& to, MatrixView<const T> from) {
    const Index before = std::ssize(to);
    to.resize(before + from.rows() * from.columns());
    if (std::ssize(to) == before) return;
    backend.copy_rows(detail::as_bytes(MatrixView<T>{to.data() + before, from.rows(), from.columns()}),
                      detail::as_bytes(from));
    backend.fence();
  };
  GatheredRows<T> copy{.rows = rows.size()};
  append(copy.y, rows.y);
  if (rows.weights != nullptr) append(copy.weights, {rows.weights, rows.size(), 1});
  for_each_block(level, rows, [&](const Rows<T, Matrix>& block) {
    if constexpr (detail::is_sparse_rows<Rows<T, Matrix>>) {
      const auto& parts = block.x.parts();
      const Index start = parts.host_offsets[0] - parts.first_entry;
      const Index before = std::ssize(copy.indices);
      if (block.x.stored() == 0) return;
      copy.indices.resize(before + block.x.stored());
      backend.copy(copy.indices.data() + before, parts.indices + start, block.x.stored() * Index{sizeof(ColumnIndex)});
      append(copy.x, {parts.values + start, 1, block.x.stored()});
    } else {
      append(copy.x, block.x);
    }
  });
  return copy;
}

/// Where each row's features start among a shard's, and where the last one's end.
template <class T>
Index start_of(const MatrixView<const T>& x, Index row) {
  return row * x.columns();
}

template <class T>
Index start_of(const SparseMatrixView<T>& x, Index row) {
  return x.parts().host_offsets[row];
}

template <class Value>
void pack(std::string& bytes, const std::vector<Value>& from, Index first, Index count) {
  if (count > 0) bytes.append(reinterpret_cast<const char*>(from.data() + first), count * sizeof(Value));
}

template <class Value>
void unpack(std::string_view& bytes, std::vector<Value>& to, Index first, Index count) {
  if (count > 0) bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(to.data() + first), count * sizeof(Value)));
}

/// The rows that this rank wants, in host memory. `rows` know all ranks' columns.
template <class T, class Matrix>
GatheredRows<T> move_rows(const Level& level, const Rows<T, Matrix>& rows, Holding want,
                          const detail::Progress& progress = {}) {
  constexpr bool sparse = detail::is_sparse_rows<Rows<T, Matrix>>;
  const Index targets = rows.y.columns();
  const bool weighted = level.meet({.records = rows.weights != nullptr ? 1 : 0}).records > 0;
  GatheredRows<T> got{.rows = want.count};
  if constexpr (sparse) {
    progress.grow(got.offsets, want.count + 1);
    const auto pack_length = [&](Index i, std::string& bytes) {
      progress.at(i);
      bytes += detail::to_bytes(start_of(rows.x, i + 1) - start_of(rows.x, i));
    };
    move_records(level, rows.holding(), want, pack_length,
                 [&](Index i, std::string_view bytes) { got.offsets[i + 1] = detail::from_bytes<Index>(bytes); });
    std::partial_sum(got.offsets.begin(), got.offsets.end(), got.offsets.begin());
    progress.grow(got.indices, got.offsets.back());
  }
  const auto wanted_start = [&](Index i) { return sparse ? got.offsets[i] : i * rows.x.columns(); };
  progress.grow(got.x, wanted_start(want.count));
  progress.grow(got.y, want.count * targets);
  progress.grow(got.weights, weighted ? want.count : 0);

  constexpr Index window_values = Index{16} << 20;
  Extent window;
  GatheredRows<T> near;
  const auto pack_row = [&](Index i, std::string& bytes) {
    progress.at(i);
    if (i == window.end()) {
      const auto values_until = [&](Index end) {
        return start_of(rows.x, end) - start_of(rows.x, i) + (end - i) * (targets + 1);
      };
      window = {i, 1};
      while (window.end() < rows.size() && values_until(window.end() + 1) <= window_values) ++window.count;
      near = fetch(level, rows.slice(window));
      if (weighted) near.weights.resize(window.count, 1);
    }
    const Index first = start_of(rows.x, i) - start_of(rows.x, window.first);
    const Index count = start_of(rows.x, i + 1) - start_of(rows.x, i);
    pack(bytes, near.x, first, count);
    pack(bytes, near.indices, first, sparse ? count : 0);
    pack(bytes, near.y, (i - window.first) * targets, targets);
    pack(bytes, near.weights, i - window.first, weighted ? 1 : 0);
  };
  move_records(level, rows.holding(), want, pack_row, [&](Index i, std::string_view bytes) {
    const Index count = wanted_start(i + 1) - wanted_start(i);
    unpack(bytes, got.x, wanted_start(i), count);
    unpack(bytes, got.indices, wanted_start(i), sparse ? count : 0);
    unpack(bytes, got.y, i * targets, targets);
    unpack(bytes, got.weights, i, weighted ? 1 : 0);
  });
  return got;
}

template <class T>
struct SharableValues {
  explicit SharableValues(std::vector<T>&& gathered) : values(std::move(gathered)) {}

  std::vector<T> values;
  std::shared_ptr<void> permit = detail::allow_sharing(values.data(), std::ssize(values) * sizeof(T));
};

/// The old data set goes before the new one takes the level's memory.
template <class T, class Matrix>
Dataset<T, Matrix> moved(const Level& level, Dataset<T, Matrix>&& data, Holding want,
                         const detail::Progress& progress = {}) {
  GatheredRows<T> rows = move_rows(level, data.records(level), want, progress);
  const Index columns = data.columns();
  const Index targets = data.targets();
  Schema schema = Dataset<T, Matrix>{std::move(data)}.schema();
  detail::Shard<T> shard{.y = {level, rows.rows, targets}, .weights = {level, rows.rows, rows.weights.empty() ? 0 : 1}};
  shard.y.write(0, {rows.y.data(), rows.rows, targets});
  shard.weights.write(0, {rows.weights.data(), rows.rows, 1});
  if constexpr (detail::is_sparse_rows<Rows<T, Matrix>>) {
    detail::SparseEntries<T> x{columns, std::move(rows.offsets), std::move(rows.indices), std::move(rows.x)};
    return detail::dataset_of(level, std::move(x), std::move(shard), std::move(schema), want.step);
  } else {
    const auto x = std::make_shared<SharableValues<T>>(std::move(rows.x));
    shard.x = detail::ShardMatrix<T>::outside(level, {x->values.data(), rows.rows, columns}, x);
    return detail::dataset_of(level, std::move(shard), std::move(schema), want.step);
  }
}

template <class T>
Dataset<T> borrow_any(const Level& level, const Arrays<T>& arrays, const Schema& schema) {
  return borrow(level, arrays, schema);
}

template <class T>
SparseDataset<T> borrow_any(const Level& level, const SparseArrays<T>& arrays, const Schema& schema) {
  return borrow_sparse(level, arrays, schema);
}

}  // namespace

Extent own_block(const Level& level, Index rows, const Partition& partition) {
  return level.together([&]() -> Extent {
    if (!(partition.speed >= 0 && partition.speed < 1e300)) fail("a rank's speed must be finite and not negative");
    struct Requested {
      Partition::Kind first_kind;
      double least_speed;
      double most_speed;
    };
    const auto join = [](const Requested& a, const Requested& b) {
      return Requested{a.first_kind, std::min(a.least_speed, b.least_speed), std::max(a.most_speed, b.most_speed)};
    };
    const Requested all =
        detail::scan_ranks(level, Requested{partition.kind, partition.speed, partition.speed}, join).all;
    if (partition.kind != all.first_kind) fail("the kind of partition differs from rank 0's");
    if (all.most_speed == 0) fail("some rank needs a speed above 0");
    if (all.least_speed == all.most_speed) return even_share(rows, level.rank(), level.ranks());
    if (partition.kind != Partition::Kind::block) fail("only a partition in blocks can follow the ranks' speeds");
    // Whole numbers add up alike in any order, so neighbours agree on their border.
    constexpr int weight_bits = 40;
    const Index weight = std::llround(std::ldexp(partition.speed, weight_bits - std::ilogb(all.most_speed)));
    const Placement place = place_in_order(level, weight);
    const auto start = [&](long double before) {
      return static_cast<Index>(std::llround(before / place.total * rows));
    };
    return {start(place.first), start(place.first + weight) - start(place.first)};
  });
}

double measure_speed(const Level& level) {
  return level.together([&] {
    const bool on_host = level.space() == Space::host;
    const int threads = on_host ? level.threads() : 1;
    const Index share = Index{on_host ? 16 : 128} << 20;  // beyond the caches
    Buffer<std::byte> memory{level, 2 * share * threads};
    constexpr int copies = 8;
    level.fence();
    level.meet();
    const Stopwatch clock;
    on_threads(threads, [&](int thread) {
      std::byte* const own = memory.data() + 2 * share * thread;
      for (int i = 0; i < copies; ++i) level.backend().copy(own + i % 2 * share, own + (1 - i % 2) * share, share);
    });
    level.fence();
    return static_cast<double>(copies * share * threads) / clock.seconds() / 1e9;
  });
}

template <class T, class Matrix>
Dataset<T, Matrix> detail::repartition(const Level& level, Dataset<T, Matrix> data, const Partition& partition,
                                       const Progress& progress) {
  return level.guard([&] {
    const Holding want = holding_in(level, data.rows(), partition);
    const Holding have = data.holding();
    const bool stays = have.first == want.first && have.count == want.count && have.step == want.step;
    if (level.meet({.records = stays ? 0 : 1}).records == 0) return std::move(data);
    return moved(level, std::move(data), want, progress);
  });
}

template <class T, class Matrix>
Dataset<T, Matrix> repartition(const Level& level, Dataset<T, Matrix> data, const Partition& partition) {
  return detail::repartition(level, std::move(data), partition, {});
}

template <class T, class Matrix>
Dataset<T, Matrix> scatter(const Level& level, const Arrays<T, Matrix>& whole, const ScatterOptions& options) {
  return level.guard([&] {
    check_root(level, options.root);
    const Arrays<T, Matrix> mine = level.rank() == options.root ? whole : Arrays<T, Matrix>{};
    Dataset<T, Matrix> on_root = borrow_any(level, mine, options.schema);
    const Holding want = holding_in(level, on_root.rows(), options.partition);
    return moved(level, std::move(on_root), want);
  });
}

template <class T, class Matrix>
GatheredRows<T> gather(const Level& level, const Dataset<T, Matrix>& data, int root) {
  return level.guard([&] {
    check_root(level, root);
    return move_rows(level, data.records(level), {0, level.rank() == root ? data.rows() : 0});
  });
}

#define METAMR_PARTITIONS(T, Matrix)                                                                  \
  template Dataset<T, Matrix> repartition(const Level&, Dataset<T, Matrix>, const Partition&);        \
  template Dataset<T, Matrix> detail::repartition(const Level&, Dataset<T, Matrix>, const Partition&, \
                                                  const Progress&);                                   \
  template Dataset<T, Matrix> scatter(const Level&, const Arrays<T, Matrix>&, const ScatterOptions&); \
  template GatheredRows<T> gather(const Level&, const Dataset<T, Matrix>&, int)

METAMR_PARTITIONS(float, MatrixView<const float>);
METAMR_PARTITIONS(double, MatrixView<const double>);
METAMR_PARTITIONS(float, SparseMatrixView<float>);
METAMR_PARTITIONS(double, SparseMatrixView<double>);

}  // namespace metamr
