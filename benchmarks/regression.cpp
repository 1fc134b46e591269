#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "metamr/jobs/linear_regression.hpp"
#include "workload.hpp"

#ifndef BENCH_ON_GPU
#include <omp.h>

// NOLINTNEXTLINE(readability-identifier-naming): BLAS's Fortran interface
extern "C" void sgemv_(const char*, const int*, const int*, const float*, const float*, const int*, const float*,
                       const int*, const float*, float*, const int*, std::size_t);
#endif

using namespace metamr;

namespace bench {
namespace {

struct Gradient {
  METAMR_HD void operator()(auto& team, const auto& row, const auto& w) const {
    const auto error = team.sum(row.x * w) - row.y;
    team.emit(error * row.x);
  }
};

template <class T>
double bytes_of(Index rows, Index columns) {
  return static_cast<double>(rows * (columns + 1) * Index{sizeof(T)});
}

/// A user's functor under `iterate`: the whole call, over its rounds.
template <class T>
void add_user_rounds(Index rows, Index columns, Index rounds, const std::string& name = "user_round") {
  add(
      name + shape_name<T>(rows, columns), bytes_of<T>(rows, columns),
      [=] {
        const Dataset<T>& data = problem<T>(rows, columns);
        Buffer<T> w{cluster(), columns};
        const MapReduceJob job{Gradient{}, VectorSum<T>{columns}};
        const double seconds = time_calls(
            cluster(), 1, [&] { iterate(cluster(), job, data, w, Descent{0.2}, {.rounds = rounds, .tolerance = -1}); });
        const double first = w.to_vector().front();
        const double expected = (columns == 1 ? 3 : 2) * (1 - std::pow(0.8, rounds));
        expect(rows < 10 * columns ? first > 0.3 : std::abs(first - expected) < 0.05, "the first weight");
        return seconds / static_cast<double>(rounds);
      },
      5);
}

/// The shipped gd solver's rounds, from its callback's clock.
template <class T>
void add_gd_rounds(Index rows, Index columns) {
  add(
      "gd_round" + shape_name<T>(rows, columns), bytes_of<T>(rows, columns),
      [=] {
        std::vector<double> ends;
        const LoopOptions loop{
            .rounds = 9, .tolerance = -1, .on_round = [&](RoundEnd& end) { ends.push_back(end.seconds); }};
        const LinearFit fit =
            fit_linear(cluster(), problem<T>(rows, columns), {.solver = LinearSolver::gd, .loop = loop});
        expect(fit.r2 > 0.99, "R² after gd");
        return (ends.back() - ends.front()) / 8;
      },
      5);
}

template <class T>
void add_direct(Index rows, Index columns) {
  add(
      "direct" + shape_name<T>(rows, columns), bytes_of<T>(rows, columns),
      [=] {
        const Dataset<T>& data = problem<T>(rows, columns);
        LinearFit fit;
        const double seconds = time_calls(cluster(), 1, [&] { fit = fit_linear(cluster(), data); });
        expect(fit.rank == columns && std::abs(fit.model.coefficients.front() - 2) < 0.01, "the direct solution");
        return seconds;
      },
      5);
}

template <class T>
void add_rounds(Index rows, Index columns) {
  add_user_rounds<T>(rows, columns, 20);
  add_gd_rounds<T>(rows, columns);
}

void add_scaling_rounds() { add_user_rounds<float>(1 << 20, 256, 3, "scaling_round"); }

/// Rows of 20 to 59 values, in columns whose frequencies follow a power law. The target is twice the first value.
SparseDataset<float> sparse_problem(Index rows, Index columns) {
  std::vector<Index> offsets{0};
  std::vector<ColumnIndex> indices;
  std::vector<float> values;
  std::vector<float> y;
  for (Index row = 0; row < rows; ++row) {
    const auto length = static_cast<Index>(20 + random_bits(1, row) % 40);
    for (Index i = 0, column = 0; i < length; ++i) {
      indices.push_back(static_cast<ColumnIndex>(column));
      values.push_back(FillRandomly<float>::value(2, std::ssize(values)));
      const double place = (static_cast<double>(i) + random_uniform(3, values.size())) / static_cast<double>(length);
      column = std::max(column + 1, static_cast<Index>(std::pow(columns, place)));
    }
    y.push_back(2 * values[offsets.back()]);
    offsets.push_back(std::ssize(values));
  }
  return copy_of_sparse<float>(cluster(),
                               {{{offsets.data(), indices.data(), values.data()}, rows, columns}, {y.data(), rows, 1}});
}

void add_sparse_rounds(Index rows, Index columns) {
  add(
      "sparse_round" + shape_name<float>(rows, columns), static_cast<double>(rows) * 40 * 8,
      [=] {
        static const SparseDataset<float> data = sparse_problem(rows, columns);
        const Buffer<float> w{cluster(), columns};
        const MapReduceJob job{Gradient{}, VectorSum<float>{columns}};
        const auto gradient = job.run(cluster(), data, w);
        expect(std::abs(gradient.value()[0] / static_cast<float>(rows) + 2) < 0.01, "the first slope");
        return time_calls(cluster(), 5, [&] { job.accumulate(cluster(), data, w); });
      },
      5);
}

#ifdef BENCH_ON_GPU
/// For each row: brings the odd columns to within `gap` of the even ones, from column 2 to `end`.
struct PairColumns {
  MatrixView<float> x;
  Index end;
  float gap;

  METAMR_HD void operator()(Index i) const {
    for (Index j = 3; j < end; j += 2) x[i][j] = x[i][j - 1] + gap * x[i][j];
  }
};

/// Too ill-conditioned for Cholesky, with so many pairs of columns. Those of a gap below rounding count as one.
void add_ill_conditioned(const std::string& kind, Index rows, Index columns, Index pairs, float gap) {
  add(
      "ill_direct/" + kind + shape_name<float>(rows, columns), bytes_of<float>(rows, columns),
      [=] {
        kept_data().reset();
        const Dataset<float>& data = problem<float>(rows, columns);
        const MatrixView<const float> x = data.records(cluster()).x;
        for_each(cluster(), x.rows(),
                 PairColumns{{const_cast<float*>(x.data()), x.rows(), columns}, 2 + 2 * pairs, gap});
        LinearFit fit;
        const double seconds = time_calls(cluster(), 1, [&] { fit = fit_linear(cluster(), data); });
        kept_data().reset();
        expect(fit.rank == (gap > 1e-6 ? columns : columns - pairs), "the rank");
        expect(std::abs(fit.model.coefficients.front() - 2) < 0.01 && fit.objective < 0.0051, "the direct solution");
        return seconds;
      },
      5);
}

/// Rounds on four times the level's budget, from pinned memory or from the caller's. The peer copies as many bytes.
void add_streamed_rounds(Index rows, Index columns) {
  struct Streamed {
    Cuda level;
    GatheredRows<float> host;
    std::optional<Dataset<float>> data;
  };
  const auto bytes = static_cast<Index>(bytes_of<float>(rows, columns));
  const auto copied_bytes = std::make_shared<Index>();
  for (const bool pinned : {true, false}) {
    const auto prepare = [=] {
      const Dataset<float> source = problem<float>(rows, columns);
      const Rows<float>& all = source.records(cluster());
      const auto made = std::make_shared<Streamed>(Streamed{Cuda{{.memory_budget = bytes / 4}}, {}, {}});
      if (!pinned) made->host = gather(cluster(), source);
      made->data =
          pinned ? copy_of<float>(made->level, {all.x, all.y})
                 : borrow<float>(made->level, {{made->host.x.data(), rows, columns}, {made->host.y.data(), rows, 1}});
      *copied_bytes = bytes - detail::runtime_of(made->level).data_budget().held;
      kept_data() = made;
      return made;
    };
    add((pinned ? "streamed_round" : "borrowed_round") + shape_name<float>(rows, columns), static_cast<double>(bytes),
        [=, kept = std::make_shared<std::weak_ptr<Streamed>>()] {
          if (kept->expired()) *kept = prepare();
          const Cuda& level = kept->lock()->level;
          const Dataset<float>& data = *kept->lock()->data;
          Buffer<float> w{level, columns};
          const MapReduceJob job{Gradient{}, VectorSum<float>{columns}};
          const double seconds =
              time_calls(level, 1, [&] { iterate(level, job, data, w, Descent{0.2}, {.rounds = 3, .tolerance = -1}); });
          expect(data.streams() && std::abs(w.to_vector().front() - 2 * (1 - 0.512)) < 0.05, "the first weight");
          return seconds / 3;
        },
        5);
  }
  add(
      "pinned_copy" + shape_name<float>(rows, columns), static_cast<double>(bytes),
      [=] {
        constexpr Index piece = Index{1} << 30;
        static const auto from = cluster().backend().allocate_pinned(piece);
        Buffer<std::byte> to{cluster(), piece, Allocation::scratch};
        const double seconds =
            time_calls(cluster(), 4, [&] { cluster().backend().copy(to.data(), from.get(), piece); });
        return seconds * static_cast<double>(*copied_bytes) / piece;
      },
      5);
}
#else
/// The peer: errors = X·w - y, then w -= rate·Xᵀ·errors.
void add_gemv_rounds(Index rows, Index columns) {
  add(
      "gemv_round" + shape_name<float>(rows, columns), bytes_of<float>(rows, columns),
      [=] {
        const Rows<float>& data = problem<float>(rows, columns).records(cluster());
        const int n = static_cast<int>(data.size());
        const int d = static_cast<int>(columns);
        const int unit = 1;
        const float one = 1;
        const float minus_one = -1;
        const float step = -0.5F / static_cast<float>(n);
        std::vector<float> w(static_cast<std::size_t>(d));
        std::vector<float> errors(static_cast<std::size_t>(n));
        omp_set_num_threads(cluster().threads());
        constexpr int rounds = 6;
        double seconds = 0;
        for (int round = 0; round < rounds; ++round) {
          std::copy_n(data.y.data(), n, errors.begin());  // not timed
          seconds +=
              time_calls(
                  cluster(), 1,
                  [&] {
                    sgemv_("T", &d, &n, &one, data.x.data(), &d, w.data(), &unit, &minus_one, errors.data(), &unit, 1);
                    sgemv_("N", &d, &n, &step, data.x.data(), &d, errors.data(), &unit, &one, w.data(), &unit, 1);
                  }) /
              rounds;
        }
        expect(std::abs(w.front() - 2) < 0.1, "the peer's first weight");
        return seconds;
      },
      5);
}
#endif

}  // namespace

#ifdef BENCH_ON_GPU

void add_benchmarks() {
  const std::vector<std::pair<Index, Index>> shapes{{1 << 25, 32}, {10000000, 90}, {1 << 22, 256}, {1 << 19, 2048}};
  add_user_rounds<float>(10000, 32, 5000);
  for (const auto& [rows, columns] : shapes) {
    add_rounds<float>(rows, columns);
    add_direct<float>(rows, columns);
  }
  add_ill_conditioned("near", 400000, 784, 390, 1e-4F);
  add_ill_conditioned("equal", 400000, 784, 10, 0);
  add_ill_conditioned("rounded", 400000, 784, 10, 3e-8F);
  for (const Index columns : {1, 7, 500, 5000, 50000}) add_rounds<float>((Index{1} << 30) / (columns + 1), columns);
  for (const auto& [rows, columns] : shapes) add_rounds<double>(rows, columns);
  add_scaling_rounds();
  add_sparse_rounds(2000000, 4000000);
  add_streamed_rounds(1 << 22, 256);
}

#else

void add_benchmarks() {
  for (const Index columns : {32, 90, 256, 2048}) {
    add_rounds<float>((Index{1} << 28) / columns, columns);
    add_gemv_rounds((Index{1} << 28) / columns, columns);
  }
  add_direct<double>(1000000, 100);
  add_scaling_rounds();
  add_sparse_rounds(2000000, 4000000);
}

#endif

}  // namespace bench
