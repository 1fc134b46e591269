// Maps and reduces of a program's own, in one pass.

#include <metamr/jobs/convolution.hpp>

#include "programs.hpp"

namespace release {
namespace {

using metamr::HostLevel;
using metamr::Index;
using metamr::part;

struct ScaledSquare {
  METAMR_HD double operator()(Index record, double scale) const { return scale * static_cast<double>(record * record); }
};

void value_map(const HostLevel& cluster) {
  const metamr::MapReduceJob job{ScaledSquare{}, metamr::Sum<double>{}};
  const auto result = job.run(cluster, metamr::indices(cluster, 100), 0.5);
  check_near("a value map", result.value(), 328350 * 0.5);
  check("a result counts all ranks' records", result.records() == 100);
}

struct Affine {
  double scale, shift;
};

struct Compose {
  using value_type = Affine;
  static constexpr metamr::Traits traits{.commutes = false};

  METAMR_HD value_type identity() const { return {1, 0}; }
  METAMR_HD value_type operator()(value_type f, value_type g) const {
    return {g.scale * f.scale, g.scale * f.shift + g.shift};
  }
};

void ordered_reduce(const HostLevel& cluster) {
  const std::vector<Affine> steps{{2, 1}, {3, 0}, {1, 5}};
  const metamr::Extent own = metamr::even_share(3, cluster.rank(), cluster.ranks());
  const auto records = metamr::elements(cluster, steps.begin() + own.first, steps.begin() + own.first + own.count);
  const auto whole = metamr::MapReduceJob{metamr::Identity{}, Compose{}}.run(cluster, records).value();
  check("a reduce that does not commute keeps the order", whole.scale == 6 && whole.shift == 8);
}

struct Tally {
  METAMR_HD auto operator()(Index record) const {
    return metamr::Tuple{metamr::KeyValue{record % 3, record}, metamr::Indexed{record % 7, record}, record - 4};
  }
};

void several_reduces(const HostLevel& cluster) {
  const metamr::Several reduces{metamr::KeyedSum<Index>{3}, metamr::ArgMax<Index>{}, metamr::Min<Index>{}};
  const auto result = metamr::MapReduceJob{Tally{}, reduces}.run(cluster, metamr::indices(cluster, 30));
  const auto sums = result[part<0>];
  check("a value map's keys", sums[0][0] == 135 && sums[1][0] == 145 && sums[2][0] == 155);
  check("ties go to the lowest index", result[part<1>].value == 6 && result[part<1>].index == 6);
  check("the least value", result[part<2>] == -4);
}

struct RowsBySign {
  METAMR_HD void operator()(auto& team, const auto& row) const {
    team.emit(part<0>, row.y > 0 ? 1 : 0, row.weight * row.x);
    team.emit(part<1>, team.sum(metamr::square(row.x)));
    team.emit(part<2>, metamr::abs(row.x - 1.0));
  }
};

void keyed_team_map(const HostLevel& cluster) {
  const std::vector<double> x{1, 2, 3, 4, 5, 6, 7, -8};
  const std::vector<double> y{1, -1, -1, 1};
  const std::vector<double> weights{1, 2, 1, 3};
  const metamr::Arrays<double> arrays{.x = {x.data(), 4, 2}, .y = {y.data(), 4, 1}, .weights = {weights.data(), 4}};
  auto data = metamr::scatter<double>(cluster, arrays);
  data = metamr::repartition(cluster, std::move(data), {.kind = metamr::Partition::Kind::round_robin});

  const metamr::Several reduces{metamr::KeyedSum<double>{2, 2}, metamr::Sum<double>{},
                                metamr::Vector<metamr::Max<double>>{2}};
  const auto result = metamr::MapReduceJob{RowsBySign{}, reduces}.run(cluster, data);
  check_all_near("the rows of key 0", result[part<0>][0], {11, 14});
  check_all_near("the rows of key 1", result[part<0>][1], {22, -22});
  check_near("a team's sum", result[part<1>], 204);
  check_all_near("a vector of maxima", result[part<2>], {6, 9});

  const metamr::GatheredRows<double> all = metamr::gather(cluster, data);
  check("rank 0 gathers the rows in their first order", cluster.rank() > 0 || (all.x == x && all.y == y));
}

struct StoredSquares {
  METAMR_HD void operator()(auto& team, const auto& row) const {
    team.emit(part<0>, row.y * metamr::square(row.x));
    team.emit(part<1>, Index{row.x.stored()});
  }
};

void sparse_rows(const HostLevel& cluster) {
  const std::vector<Index> offsets{0, 2, 2, 3};
  const std::vector<metamr::ColumnIndex> columns{0, 3, 3};
  const std::vector<double> values{1, 2, 3};
  const std::vector<double> y{1, 5, 2};
  const auto data = metamr::borrow_sparse<double>(
      cluster, {.x = {{.offsets = offsets.data(), .indices = columns.data(), .values = values.data()}, 3, 4},
                .y = {y.data(), 3, 1}});
  const metamr::Several reduces{metamr::VectorSum<double>{4}, metamr::Sum<Index>{}};
  const auto result = metamr::MapReduceJob{StoredSquares{}, reduces}.run(cluster, data);
  const double ranks = cluster.ranks();
  check_all_near("a sum of sparse rows", result[part<0>], {ranks, 0, 0, 22 * ranks});
  check("the stored values", result[part<1>] == 3 * cluster.ranks());
}

void tile_map(const HostLevel& cluster) {
  const auto data = metamr::load<double>(cluster, write_file(cluster, "plane.csv", plane()));
  const auto map = [](const auto& tile) {
    const auto& rows = tile.records();
    for (Index i = 0; i < rows.size(); ++i) tile.emit(part<0>, rows.x[i][0] * rows.y[i][0]);
    tile.emit(part<1>, rows.size());
  };
  const metamr::MapReduceJob job{metamr::Tiled{map, {.rows = 3}},
                                 metamr::Several{metamr::Sum<double>{}, metamr::Max<Index>{}}};
  const auto result = job.run(cluster, data);
  check_near("a tile map", result[part<0>], 24);
  check("tiles have at most the given rows", result[part<1>] >= 1 && result[part<1>] <= 3);
}

struct Start {
  METAMR_HD void operator()(auto& out, Index page) const { out.emit(page, 1.0); }
};

struct FollowLinks {
  METAMR_HD void operator()(auto& out, const metamr::Entry<double>& page) const {
    out.emit(page.key / 2, page.value / 2);
    out.emit(3 * page.key + 1, page.value / 2);
  }
};

void pairs_job(const HostLevel& cluster) {
  const metamr::ByKey<metamr::Sum<double>> sum{};
  auto scores = metamr::MapReduceJob{Start{}, sum}.run(cluster, metamr::indices(cluster, 4));
  scores = metamr::MapReduceJob{FollowLinks{}, sum}.run(cluster, scores);
  std::vector<double> by_key(11);
  for (const auto& entry : scores.gather(cluster)) by_key.at(entry.key) = entry.value;
  check_all_near("a pairs job", by_key, {1, 1.5, 0, 0, 0.5, 0, 0, 0.5, 0, 0, 0.5});
}

void nested_job(const HostLevel& cluster) {
  const metamr::MapReduceJob inner{ScaledSquare{}, metamr::Sum<double>{}};
  const metamr::MapReduceJob outer{inner, metamr::Max<double>{}};
  const metamr::Extent last_shard = metamr::even_share(6, cluster.ranks() - 1, cluster.ranks());
  double expected = 0;
  for (Index record = last_shard.first; record < 6; ++record) expected += ScaledSquare{}(record, 1);
  check_near("a job as a map", outer.run(cluster, metamr::indices(cluster, 6), 1.0).value(), expected);
}

void convolution_gradient(const HostLevel& cluster) {
  const metamr::Convolution layer{.input = {2, 3, 1}, .filters = 1, .window = {.size = {2, 2}}};
  const std::vector<float> image{1, 2, 3, 4, 5, 6};
  const std::vector<float> gradient{1, 10};
  const auto data = metamr::copy_of<float>(cluster, {.x = {image.data(), 1, 6}, .y = {gradient.data(), 1, 2}});
  const auto result = metamr::convolution_gradient_job<float>(layer).run(cluster, data);
  const double ranks = cluster.ranks();
  check_all_near("a convolution's gradient", result.value(),
                 {21 * ranks, 32 * ranks, 54 * ranks, 65 * ranks, 11 * ranks});
}

void allreduce_alone(const HostLevel& cluster) {
  const double ranks = cluster.ranks();
  metamr::Allreduce<double> allreduce{cluster, 3};
  std::vector<double> array{1, 0, 2};
  allreduce.sum(metamr::View<double>{array.data(), 3});
  check_all_near("an allreduce in place", array, {ranks, 0, 2 * ranks});

  const std::vector<Index> indices{2, 0, 2};
  const std::vector<double> values{1, 5, 3};
  const auto sums = allreduce.sum(metamr::IndexedValues<double>{{indices.data(), 3}, {values.data(), 3}});
  check_all_near("the indices of an allreduce of pairs", sums.indices, {0, 2});
  check_all_near("the values of an allreduce of pairs", sums.values, {5 * ranks, 4 * ranks});
}

void failure_on_one_rank(const HostLevel& cluster) {
  std::string message;
  try {
    cluster.together([&] {
      if (cluster.rank() == cluster.ranks() - 1) throw metamr::Error{"the last rank gives up"};
    });
  } catch (const metamr::Error& error) {
    message = error.what();
  }
  check("one rank's error reaches all", message.find("the last rank gives up") != std::string::npos);
}

}  // namespace

void run_own_jobs(const HostLevel& cluster) {
  failure_on_one_rank(cluster);  // first, as the level stays usable
  value_map(cluster);
  ordered_reduce(cluster);
  several_reduces(cluster);
  keyed_team_map(cluster);
  sparse_rows(cluster);
  tile_map(cluster);
  pairs_job(cluster);
  nested_job(cluster);
  convolution_gradient(cluster);
  allreduce_alone(cluster);
}

}  // namespace release
