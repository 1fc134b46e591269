#include <map>

#include "metamr/core/pairs_job.hpp"
#include "support/affine.hpp"
#include "support/typed_level.hpp"

namespace test::pairs {

using namespace metamr;

/// Most records emit a few pairs, some none, and one thousands. Half of all have one hot key.
struct Uneven {
  METAMR_HD void operator()(PairsOut<Affine>& out, Index record) const {
    const Index count = record == 777 ? 5000 : static_cast<Index>(random_bits(1, record) % 4);
    for (Index i = 0; i < count; ++i) {
      const std::uint64_t draw = random_bits(record, i);
      const Key key = draw % 2 == 0 ? ~Key{0} : draw % 7 == 1 ? 0 : random_bits(2, draw % 999);
      out.emit(key, {1 + draw % 1000, draw % 1001});
    }
  }
};

TEST_CASE("pairs are joined by key in the order of their records, whatever the batch") {
  constexpr Index records = 3000;
  std::vector<Key> keys(20'000);
  std::vector<Affine> values(keys.size());
  PairsOut<Affine> out{keys.data(), values.data(), std::ssize(keys)};
  for (Index record = 0; record < records; ++record) Uneven{}(out, record);
  std::map<Key, Affine> serial;
  for (Index i = 0; i < out.count(); ++i) {
    Affine& total = serial.emplace(keys.at(i), Compose{}.identity()).first->second;
    total = Compose{}(total, values[i]);
  }
  for (const Index batch : {Index{97}, Index{1} << 22}) {
    const MapReduceJob job{Uneven{}, ByKey<Compose>{.batch = batch}};
    const auto table = job.run(level(), Indices{uneven_share(records)});
    bool are_own = true;
    for (const auto& entry : table.to_vector())
      are_own = are_own && owner_of(entry.key, cluster().ranks()) == cluster().rank();
    CHECK(are_own);
    CHECK(std::ranges::equal(table.gather(cluster()), serial, [](const auto& found, const auto& expected) {
      return found.key == expected.first && found.value == expected.second;
    }));
  }
}

/// One pair for each record, under one of `count` keys that are `gap` apart. A few keys get most of them.
template <class Value>
struct Skewed {
  Key count;
  Key gap;

  METAMR_HD void operator()(PairsOut<Value>& out, Index record) const {
    const std::uint64_t draw = random_bits(3, record);
    const Key key = 5 + gap * (draw % count >> random_bits(4, record) % 12);
    if constexpr (std::is_same_v<Value, Affine>) {
      out.emit(key, {1 + draw % 1000, draw % 1001});
    } else {
      out.emit(key, static_cast<Value>(random_uniform(5, record)));
    }
  }
};

TEST_CASE("pairs are joined in order whether their keys are close, spaced or scattered") {
  constexpr Index records = 100'000;
  for (const auto& [count, gap] :
       {std::pair<Key, Key>{1, 1}, {9000, 1}, {9000, 70}, {1 << 20, 0x9e37'79b9'7f4a'7c15}}) {
    const Skewed<Affine> map{count, gap};
    std::map<Key, Affine> serial;
    for (Index record = 0; record < records; ++record) {
      Entry<Affine> pair{};
      PairsOut<Affine> out{&pair.key, &pair.value, 1};
      map(out, record);
      Affine& total = serial.emplace(pair.key, Compose{}.identity()).first->second;
      total = Compose{}(total, pair.value);
    }
    const auto table = MapReduceJob{map, ByKey<Compose>{}}.run(level(), Indices{uneven_share(records)});
    CHECK(std::ranges::is_sorted(table.to_vector(), {}, &Entry<Affine>::key));
    CHECK(std::ranges::equal(table.gather(cluster()), serial, [](const auto& found, const auto& expected) {
      return found.key == expected.first && found.value == expected.second;
    }));
  }
}

#ifndef METAMR_TEST_ON_GPU
TEST_CASE("a key's sum on a CPU has the same bits with any threads, and however far apart the keys are", "[once]") {
  const auto sums = [](int threads, Key gap) {
    const MapReduceJob job{Skewed<float>{9000, gap}, ByKey<Sum<float>>{}};
    return job.run(Cpu{{.threads = threads}}, Indices{{0, 100'000}}).storage().to_vector();
  };
  const std::vector<float> alone = sums(1, 1);
  CHECK(sums(3, 1) == alone);
  CHECK(sums(1, Key{1} << 40U) == alone);
  CHECK(sums(4, Key{1} << 40U) == alone);
}
#endif

struct ByColumn {
  METAMR_HD void operator()(auto& out, const Row<float>& row, float factor) const {
    for (Index c = 0; c < row.x.size(); ++c) out.emit(c, factor * row.x[c]);
  }
};

struct LookUp {
  METAMR_HD float operator()(const Entry<float>& entry, const Entries<float>& other) const {
    return other.find(entry.key + 100) == nullptr ? *other.find(entry.key) / entry.value : 0;
  }
};

TEST_CASE("a hot key's floats are summed as a tree, and a table is another job's records and state") {
  const Table<float> table{200'000, 2, std::vector<float>(400'000, 0.1F), std::vector<float>(200'000)};
  const auto data = table.spread();
  const MapReduceJob job{ByColumn{}, ByKey<Sum<float>>{}};
  const auto once = job.run(level(), data, 1.0F);
  CHECK_THAT(once.gather(cluster()).at(1).value, WithinRel(20'000.0F, 1e-6F));
  CHECK(MapReduceJob{LookUp{}, Sum<float>{}}.run(level(), once, job.run(level(), data, 4.0F)).value() == 8);
}

struct AsAffine {
  METAMR_HD Affine operator()(const Entry<Affine>& entry) const { return entry.value; }
};

TEST_CASE("a table's entries take a reduce that depends on their order only on one rank") {
  const auto table = MapReduceJob{Uneven{}, ByKey<Compose>{}}.run(level(), indices(cluster(), 40));
  const MapReduceJob job{AsAffine{}, Compose{}};
  if (cluster().ranks() > 1) {
    CHECK_THROWS_WITH(job.run(level(), table), contains("their reduce must commute"));
  } else {
    Affine serial = Compose{}.identity();
    for (const auto& entry : table.to_vector()) serial = Compose{}(serial, entry.value);
    CHECK(job.run(level(), table).value() == serial);
  }
}

struct Fickle {
  int* calls;

  METAMR_HD void operator()(auto& out, Index record) const {
    for (int i = record == 4 ? ++*calls : 0; i > 0; --i) out.emit(1, 1);
  }
};

TEST_CASE("no pairs give an empty table, and a map that changes its mind an error") {
  Buffer<int> calls{cluster(), 1};
  const MapReduceJob job{Fickle{calls.data()}, ByKey<Sum<int>>{}};
  CHECK(job.run(level(), indices(cluster(), 3)).gather(cluster()).empty());
  CHECK_THROWS_WITH(job.run(level(), indices(cluster(), 5)), contains("must emit the same each time"));
}

}  // namespace test::pairs
