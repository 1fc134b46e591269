#include "metamr/jobs/kmeans.hpp"

#include <cmath>
#include <filesystem>
#include <functional>
#include <numbers>
#include <string>

#include "blobs.hpp"

using namespace metamr;

namespace bench {
namespace {

using Source = std::function<const Dataset<float>&()>;

/// Counts the rows, of every `step`-th, whose label is not the nearest centre in double precision.
struct IsMislabelled {
  MatrixView<const float> x;
  Index step;
  MatrixView<const double> centers;
  const std::int32_t* labels;

  METAMR_HD double square_to(Index row, Index center) const {
    double sum = 0;
    for (Index c = 0; c < x.columns(); ++c) sum += (x[row][c] - centers[center][c]) * (x[row][c] - centers[center][c]);
    return sum;
  }

  METAMR_HD Index operator()(Index pair) const {
    const Index row = pair / centers.rows() * step;
    return square_to(row, pair % centers.rows()) < square_to(row, labels[row]) * (1 - 1e-13) ? 1 : 0;
  }
};

void check_labels(const Dataset<float>& data, const KMeansFit& fit) {
  const Index most_work = Index{1} << (cluster().space() == Space::device ? 32 : 26);
  const auto x = data.records(cluster()).x;
  const Index step = x.rows() * std::ssize(fit.model.centers) / most_work + 1;
  const Buffer centers{cluster(), fit.model.centers};
  const IsMislabelled test{x, step, {centers.data(), fit.model.k(), x.columns()}, fit.labels.data()};
  const Indices pairs{{0, x.rows() / step * fit.model.k()}};
  expect(MapReduceJob{test, Sum<Index>{}}.run(cluster(), pairs).value() == 0, "a label");
}

struct Timed {
  double seconds;
  Index rounds;
};

/// A whole call from the first rows, with its set-up, last labelling and inertia.
Timed time_fit(const Dataset<float>& data, Index k, const LoopOptions& loop, bool skip) {
  KMeansFit fit;
  const double seconds = time_calls(cluster(), 1, [&] {
    fit = fit_kmeans(cluster(), data, {.k = k, .init = KMeansInit::first, .skip = skip, .loop = loop});
  });
  check_labels(data, fit);
  return {seconds, fit.report.rounds};
}

/// A tenth of what 11 rounds take beyond one, without skipping. No tolerance is met, so all are run.
void add_round(const std::string& name, const Source& data, Index k) {
  add(
      name, 0,
      [=] {
        const double one = time_fit(data(), k, {.rounds = 1, .tolerance = -1}, false).seconds;
        const Timed eleven = time_fit(data(), k, {.rounds = 11, .tolerance = -1}, false);
        expect(eleven.rounds == 11, "the count of rounds");
        return (eleven.seconds - one) / 10;
      },
      5);
}

/// Until no label changes, or `rounds`. The peer is given the rounds that this took.
void add_run(const std::string& name, const Source& data, Index k, Index rounds) {
  const auto taken = std::make_shared<Index>();
  add(
      "kmeans_run/" + name, 0,
      [=] {
        const Timed timed = time_fit(data(), k, {.rounds = rounds, .tolerance = 0}, true);
        *taken = timed.rounds;
        return timed.seconds;
      },
      5);
  add_figure("kmeans_rounds/" + name, [=] { return static_cast<double>(*taken); });
}

std::string name_of(const BlobShape& shape) {
  return detail::text(shape.rows, "x", shape.columns, "/", shape.clusters);
}

Source source_of(const BlobShape& shape, double spread = 1) {
  return [=]() -> const Dataset<float>& { return blobs(shape, spread); };
}

/// Blobs whose rows take turns among groups that are 3,000 apart in each column. peers/kmeans.py draws the same.
struct FillApart {
  FillBlobs blobs;
  Index groups;
  bool adds_cauchy_noise;

  METAMR_HD void operator()(Index i) const {
    blobs(i);
    const Index cell = blobs.first_row * blobs.shape.columns + i;
    const double angle = static_cast<double>(random_bits(4, cell) >> 32U) * 0x1p-32 * std::numbers::pi;
    const auto shift = static_cast<double>(cell / blobs.shape.columns % groups * 3000);
    blobs.values[i] = static_cast<float>(blobs.values[i] + shift + (adds_cauchy_noise ? std::tan(angle) : 0));
  }
};

void add_apart(const std::string& kind, const BlobShape& shape, Index groups, bool adds_cauchy_noise) {
  const auto last = std::make_shared<std::weak_ptr<Dataset<float>>>();
  const auto source = [=]() -> const Dataset<float>& {
    if (const auto data = last->lock()) return *data;
    kept_data().reset();
    const Extent mine = even_share(shape.rows, cluster().rank(), cluster().ranks());
    const auto values = std::make_shared<Buffer<float>>(cluster(), mine.count * shape.columns);
    for_each(cluster(), values->size(), FillApart{{shape, mine.first, values->data()}, groups, adds_cauchy_noise});
    const auto data = std::make_shared<Dataset<float>>(
        borrow<float>(cluster(), {.x = {values->data(), mine.count, shape.columns}}, {}, values));
    kept_data() = data;
    *last = data;
    return *data;
  };
  add_round("kmeans_apart/" + kind + "/" + name_of(shape), source, shape.clusters);
}

/// A whole call of ten rounds, from the default start and from the first rows.
void add_starts(const BlobShape& shape) {
  for (const KMeansInit init : {KMeansInit::parallel, KMeansInit::first}) {
    const std::string name = name_of(shape) + (init == KMeansInit::first ? "/first" : "/default");
    const auto inertia = std::make_shared<double>();
    const auto sample = [=] {
      const Dataset<float>& data = blobs(shape);
      const KMeansOptions options{.k = shape.clusters, .init = init, .loop = {.rounds = 10, .tolerance = -1}};
      KMeansFit fit;
      const double seconds = time_calls(cluster(), 1, [&] { fit = fit_kmeans(cluster(), data, options); });
      check_labels(data, fit);
      *inertia = fit.inertia;
      return seconds;
    };
    add("kmeans_start/" + name, 0, sample, 5);
    add_figure("kmeans_start_inertia/" + name, [=] { return *inertia; });
  }
}

void add_fashion_mnist(Index k) {
  const std::filesystem::path images = "/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz";
  if (!exists(images)) return;
  const auto source = [=]() -> const Dataset<float>& {
    const auto data = std::make_shared<Dataset<float>>(load<float>(cluster(), images, {.has_targets = false}));
    kept_data() = data;
    return *data;
  };
  add_run(detail::text("fashion/", k), source, k, 30);
}

/// The same work for each rank, with no exchange: what the machine itself loses when all its cores are busy.
void add_rounds_apart(const BlobShape& shape) {
  add(
      "kmeans_round/weak_apart", 0,
      [=] {
        const Level leaf = cluster().local();
        const Dataset<float> own = borrow<float>(leaf, {.x = blobs(shape).records(cluster()).x});
        const auto time = [&](Index rounds) {
          const KMeansOptions options{
              .k = shape.clusters, .init = KMeansInit::first, .skip = false, .loop = {rounds, -1}};
          return time_calls(cluster(), 1, [&] { fit_kmeans(leaf, own, options); });
        };
        const double one = time(1);
        return (time(11) - one) / 10;
      },
      5);
}

}  // namespace

void add_benchmarks() {
  if (cluster().space() == Space::device) {
    for (const BlobShape shape :
         {BlobShape{1 << 25, 20, 10}, {1 << 24, 32, 64}, {1 << 23, 128, 1024}, {1 << 20, 768, 4096}}) {
      add_round("kmeans_round/" + name_of(shape), source_of(shape), shape.clusters);
      add_run(name_of(shape), source_of(shape), shape.clusters, 50);
    }
    const BlobShape apart{1 << 21, 128, 256};
    for (const Index groups : {1, 2, 10}) add_apart(detail::text(groups), apart, groups, false);
    add_apart("cauchy", apart, 1, true);
    for (const Index k : {256, 2048, 8192}) add_starts({1 << 20, 128, k});
    return;
  }
  for (const BlobShape shape : {BlobShape{1000000, 2, 100},
                                {1000000, 8, 10},
                                {400000, 32, 100},
                                {200000, 32, 1000},
                                {200000, 128, 10},
                                {100000, 128, 1000}}) {
    add_run(name_of(shape), source_of(shape), shape.clusters, 30);
  }
  for (const BlobShape shape : {BlobShape{100000, 20, 10}, {100000, 20, 100}, {100000, 100, 10}, {100000, 100, 100}}) {
    add_run("overlapping" + name_of(shape), source_of(shape, 0.3), shape.clusters, 30);
  }
  for (const Index k : {256, 2048}) add_starts({1 << 16, 128, k});
  for (const Index k : {10, 100, 1000}) add_fashion_mnist(k);
  const BlobShape weak{Index{100000} * cluster().ranks(), 64, 256};
  add_round("kmeans_round/weak", source_of(weak), weak.clusters);
  add_rounds_apart(weak);
}

}  // namespace bench
