// A matrix map's products on sparse rows. The model and the totals are transposed, so that an entry meets all centres
// in one run of memory, and hold only the columns in use, so that a few rows of a wide model are cheap.

#include <algorithm>
#include <cstring>
#include <memory>

#include "cpu/matrix_pass.hpp"
#include "cpu/matrix_tuning.hpp"
#include "cpu/matrix_vectors.hpp"
#include "cpu/sparse_tables.hpp"
#include "job/sparse_scores.hpp"
#include "job/sparse_squares.hpp"

namespace metamr::detail {
namespace {

/// Memory sets the pace here, so vectors beyond 32 bytes would only add padding.
template <class Work>
void with_short_vectors(const Work& work) {
#ifdef __x86_64__
  if (vector_bytes() >= 32) return with_avx2(work);
#endif
  with_baseline(work);
}

/// The length of a transposed row.
constexpr Index padded_centres(Index k) { return k <= 2 ? k : round_up(k, 4); }

/// Calls `work(fixed<lanes>, fixed<vectors>, first)` on pieces of a transposed row that fit in registers as doubles.
template <int Bytes, class Work>
METAMR_HOST_INLINE void across_centres(Index width, const Work& work) {
  constexpr int lanes = Bytes / sizeof(double);
  if (width == 1) return work(fixed<1>, fixed<1>, 0);
  if (width == 2) return work(fixed<2>, fixed<1>, 0);
  Index j = 0;
  for (; j + 16 <= width; j += 16) work(fixed<lanes>, fixed<16 / lanes>, j);
  if (width - j == 12) work(fixed<lanes>, fixed<12 / lanes>, j);
  if (width - j == 8) work(fixed<lanes>, fixed<8 / lanes>, j);
  if (width - j == 4) work(fixed<lanes>, fixed<4 / lanes>, j);
}

template <class T>
View<const ColumnIndex> entries_of(const SparseMatrixView<T>& x) {
  return {x[0].indices, x.parts().offsets[x.rows()] - x.parts().offsets[0]};
}

template <class T, class S>
class SparseRoute final : public MatrixRoute<S> {
 public:
  SparseRoute(const HostLevel& level, const SparseMatrixView<T>& x, const MatrixProblem<S>& problem)
      : level_(level),
        x_(x),
        problem_(problem),
        slots_(find_slots(level, entries_of(x), {problem.k, problem.d}, slot_tables_)),
        width_(padded_centres(problem.k)),
        step_(ScoreTerms<S>::factor_rows(problem) * width_),
        model_(level, slots_.count * step_, Allocation::scratch),
        of_zeros_(level, 2 * width_, Allocation::scratch),
        centred_(sums_centred_squares(problem) ? std::make_unique<CentredTable<S>>(level, problem, slots_) : nullptr),
        plan_(make_plan()),
        samples_(level, plan_.tasks > 1 ? samples_per_task * plan_.tasks : 0, Allocation::scratch) {
    if (problem.kind != ScoreKind::none) {
      transpose_model();
      score_zeros();
    }
    const View<const ColumnIndex> entries = entries_of(x);
    for (Index i = 0; i < samples_.size(); ++i) {
      samples_.data()[i] = entries.empty() ? 0 : entries[even_share(entries.size() - 1, i, samples_.size()).first];
    }
    std::ranges::sort(samples_.view());
  }

  const PassPlan& plan() const { return plan_; }

  void score(const RowBlock<S>& block) override {
    if (problem_.kind == ScoreKind::dots) score_rows<ScoreKind::dots>(block);
    if (problem_.kind == ScoreKind::distances) score_rows<ScoreKind::distances>(block);
    if (problem_.kind == ScoreKind::scaled_distances) score_rows<ScoreKind::scaled_distances>(block);
  }

  void add(const RowBlock<S>& block, const FeatureTotals& totals, TableShare share) const override {
    if (centred_) return add_centred(block, share);
    add_powers<1>(block, totals.rows, share);
    if (problem_.squares.is_wanted) add_powers<2>(block, totals.squares, share);
  }

  void put(const FeatureTotals& totals, const double* sums) const override {
    const Index k = problem_.k;
    if (!slots_.has_all()) {
      on_shares(task_count(level_, problem_.d, k), problem_.d, [&](Extent columns) { put_unused(columns, sums); });
    }
    const WeightedTable& rows = problem_.rows;
    across_slots([&](Index j, Extent slots) {
      if (centred_) return centred_->put(j, slots);
      if (has_origin(problem_) || problem_.squares.is_wanted) return put_moved(totals, sums[j], j, slots);
      const auto copy_to = [&](auto* row) {
        for (Index slot = slots.first; slot < slots.end(); ++slot) row[slots_.column_of(slot)] = totals.rows[slot][j];
      };
      if (rows.is_double) return copy_to(static_cast<double*>(rows.cells) + j * problem_.d);
      copy_to(static_cast<float*>(rows.cells) + j * problem_.d);
    });
  }

 private:
  static constexpr Index samples_per_task = 64;

  PassPlan make_plan() const {
    const Index rows = x_.rows();
    const Index entries = entries_of(x_).size();
    const Index per_row = entries / rows + 1;
    const int tasks = task_count(level_, rows, (per_row + 1) * (4 + problem_.k));
    const Index by_cache = matrix_tuning::block_bytes / (2 * padded_stride<S>(problem_.k) * Index{sizeof(S)});
    const Index block_rows = std::min({by_cache, matrix_tuning::sparse_block_entries / per_row, Index{512}});
    return {.rows = rows,
            .tasks = tasks,
            .block_rows = std::clamp<Index>(block_rows, 1, divide_up(rows, tasks)),
            .totals = {centred_ ? 0 : slots_.count, width_},
            .shares_table = centred_ || tasks * slots_.count > entries};
  }

  /// Calls `work(centre, slots)` on all cells, in an order that suits a transposition.
  void across_slots(FunctionRef<void(Index, Extent)> work) const {
    constexpr Index piece = 256;
    on_shares(task_count(level_, slots_.count, problem_.k), slots_.count, [&](Extent mine) {
      for (Index first = mine.first; first < mine.end(); first += piece) {
        for (Index j = 0; j < problem_.k; ++j) work(j, {first, std::min(piece, mine.end() - first)});
      }
    });
  }

  /// A slot's row has the matrix's column, and then that of any scales.
  void transpose_model() {
    across_slots([&](Index j, Extent slots) {
      const Index step = step_;
      if (j == 0 && width_ > problem_.k) std::fill_n(model_.data() + slots.first * step, slots.count * step, S{});
      for (Index first = 0; first < step; first += width_) {
        const S* const from = (first == 0 ? problem_.model.matrix : problem_.model.scales)[j].data();
        S* const to = model_.data() + first + j;
        for (Index slot = slots.first; slot < slots.end(); ++slot) to[slot * step] = from[slots_.column_of(slot)];
      }
    });
  }

  /// The scores of a row of zeros: first without the bias, and then with it.
  void score_zeros() {
    const ScoreModel<S>& model = problem_.model;
    double* const scores = of_zeros_.data();
    std::fill_n(scores, of_zeros_.size(), 0.0);
    if (zeros_score(problem_)) {
      on_shares(task_count(level_, problem_.k, problem_.d), problem_.k, [&](Extent centres) {
        with_short_vectors([&](auto bytes) {
          const CpuLanes<bytes()> team;
          for (Index j = centres.first; j < centres.end(); ++j) {
            const auto own = cast<double>(model.matrix[j]);
            scores[j] = problem_.kind == ScoreKind::dots ? -team.fold(Sum<double>{}, own * model.origin)
                        : problem_.kind == ScoreKind::distances
                            ? team.fold(Sum<double>{}, square(own))
                            : team.fold(Sum<double>{}, square(own) * model.scales[j]);
          }
        });
      });
    }
    for (Index j = 0; j < problem_.k; ++j) scores[width_ + j] = scores[j] + (model.bias.empty() ? 0 : model.bias[j]);
  }

  template <ScoreKind Kind>
  void score_rows(const RowBlock<S>& block) const {
    with_short_vectors([&](auto bytes) {
      across_centres<bytes()>(width_, [&](auto lanes, auto vectors, Index first) {
        for (Index i = 0; i < block.rows.count; ++i) {
          score_piece<Kind, lanes(), vectors()>(x_[block.rows.first + i], first, block.scores[i].data());
        }
      });
    });
  }

  template <ScoreKind Kind, int Lanes, int Vectors>
  METAMR_HOST_INLINE void score_piece(const SparseRow<T>& x, Index first, S* scores) const {
    using Doubles = Simd<double, Lanes>;
    typename Doubles::Vector sums[Vectors];
    METAMR_UNROLLED
    for (int v = 0; v < Vectors; ++v) Doubles::load(sums[v], of_zeros_.data() + width_ + first + v * Lanes);
    for (Index e = 0; e < x.stored(); ++e) {
      const double value = x.values[e];
      const S* const column = model_.data() + slots_.slot_of(x.indices[e]) * step_ + first;
      METAMR_UNROLLED
      for (int v = 0; v < Vectors; ++v) {
        typename Doubles::Vector factor;
        Doubles::load(factor, column + v * Lanes);
        if constexpr (Kind != ScoreKind::dots) factor = value - 2 * factor;
        if constexpr (Kind == ScoreKind::scaled_distances) {
          typename Doubles::Vector scale;
          Doubles::load(scale, column + width_ + v * Lanes);
          factor *= scale;
        }
        sums[v] += value * factor;
      }
    }
    double found[Vectors * Lanes];
    METAMR_UNROLLED
    for (int v = 0; v < Vectors; ++v) Doubles::store(found + v * Lanes, sums[v]);
    if constexpr (Kind == ScoreKind::dots) {
      std::copy_n(found, Vectors * Lanes, scores + first);
    } else {
      put_distances(x, {first, std::min<Index>(Vectors * Lanes, problem_.k - first)}, found, scores);
    }
  }

  __attribute__((noinline)) void put_distances(const SparseRow<T>& x, Extent centres, const double* found,
                                               S* scores) const {
    for (Index j = centres.first; j < centres.end(); ++j) {
      const double of_zeros = of_zeros_.data()[j];
      double distance = found[j - centres.first];
      if (!expanded_distance_holds(distance, least_expanded_share<double> * of_zeros)) {
        distance = sparse_score(problem_, x, j, of_zeros);
      }
      scores[j] = static_cast<S>(distance);
      if (!is_finite(scores[j]) && is_finite(distance)) throw_on(Fault::square_overflows);
    }
  }

  /// A row's entries in a share's columns. Samples of the entries bound those, so that the shares get equal work.
  SparseRow<T> entries_in(Index row, TableShare share) const {
    const SparseRow<T> x = x_[row];
    if (share.parts == 1) return x;
    const auto start = [&](int part) -> Index {
      if (part == 0 || part == share.parts) return part == 0 ? 0 : x.stored();
      return std::lower_bound(x.indices, x.indices + x.stored(), samples_.data()[part * samples_per_task]) - x.indices;
    };
    const Index first = start(share.part);
    return {x.indices + first, x.values.slice({first, start(share.part + 1) - first}), x.width};
  }

  template <int Power>
  void add_powers(const RowBlock<S>& block, MatrixView<double> totals, TableShare share) const {
    const auto power = [](double value) { return Power == 1 ? value : value * value; };
    with_short_vectors([&](auto bytes) {
      across_centres<bytes()>(width_, [&](auto lanes, auto vectors, Index first) {
        using Doubles = Simd<double, lanes()>;
        const ColumnSlots slots = slots_;  // copies, which stores to the totals leave alone
        const MatrixView<double> piece = totals.slice_columns({first, 0});
        for (Index i = 0; i < block.full.size(); ++i) {
          const SparseRow<T> x = entries_in(block.rows.first + block.full[i], share);
          typename Doubles::Vector weights[vectors()];
          METAMR_UNROLLED
          for (int v = 0; v < vectors.value; ++v) Doubles::load(weights[v], &block.weights[i][first + v * lanes()]);
          for (Index e = 0; e < x.stored(); ++e) {
            const double value = power(x.values[e]);
            double* const cells = piece[slots.slot_of(x.indices[e])].data();
            METAMR_UNROLLED
            for (int v = 0; v < vectors.value; ++v) Doubles::add_to(cells + v * lanes(), value * weights[v]);
          }
        }
      });
    });
    for (Index i = 0; i < block.rows.count; ++i) {
      const int j = block.keys[i];
      if (j < 0) continue;
      const SparseRow<T> x = entries_in(block.rows.first + i, share);
      const double weight = block.keyed_weights[i];
      for (Index e = 0; e < x.stored(); ++e) totals[slots_.slot_of(x.indices[e])][j] += weight * power(x.values[e]);
    }
  }

  void add_centred(const RowBlock<S>& block, TableShare share) const {
    const auto add_row = [&](Index i, Index first, View<const S> weights) {
      centred_->add(entries_in(block.rows.first + i, share), first, weights, share.part == 0);
    };
    for (Index i = 0; i < block.full.size(); ++i) add_row(block.full[i], 0, block.weights[i]);
    for (Index i = 0; i < block.rows.count; ++i) {
      if (block.keys[i] >= 0) add_row(i, block.keys[i], {&block.keyed_weights[i], 1});
    }
  }

  void put_moved(const FeatureTotals& totals, double sum, Index j, Extent slots) const {
    const MatrixProblem<S> problem = problem_;  // a copy, which stores to the totals leave alone
    for (Index slot = slots.first; slot < slots.end(); ++slot) {
      const CellTotals cell{totals.rows[slot][j], problem.squares.is_wanted ? totals.squares[slot][j] : 0, sum, 0};
      if (!put_totals(problem, j, slots_.column_of(slot), cell)) throw_on(Fault::square_overflows);
    }
  }

  /// Writes these columns' totals as if no row used them.
  void put_unused(Extent columns, const double* sums) const {
    const MatrixProblem<S> problem = problem_;
    for (Index j = 0; j < problem.k; ++j) {
      if (has_origin(problem)) {
        for (Index c = columns.first; c < columns.end(); ++c) {
          if (!put_totals(problem, j, c, {0, 0, sums[j], 0})) throw_on(Fault::square_overflows);
        }
        continue;
      }
      for (const WeightedTable& table : {problem.rows, problem.squares}) {
        if (!table.is_wanted) continue;
        const Index size = table.is_double ? sizeof(double) : sizeof(float);
        std::memset(static_cast<std::byte*>(table.cells) + (j * problem.d + columns.first) * size, 0,
                    static_cast<std::size_t>(columns.count * size));
      }
    }
  }

  const HostLevel& level_;
  SparseMatrixView<T> x_;
  const MatrixProblem<S>& problem_;
  Buffer<ColumnIndex> slot_tables_;
  ColumnSlots slots_;
  Index width_;
  Index step_;  ///< between the slots of the transposed model
  Buffer<S> model_;
  Buffer<double> of_zeros_;
  std::unique_ptr<CentredTable<S>> centred_;  ///< or null
  PassPlan plan_;
  Buffer<ColumnIndex> samples_;  ///< ascending
};

}  // namespace

template <class T, class S>
void map_blocks(const HostLevel& level, const SparseMatrixView<T>& x, const MatrixProblem<S>& problem,
                const Weigher<S>& weigher) {
  SparseRoute<T, S> route{level, x, problem};
  run_pass<S>(level, problem, route.plan(), route, weigher);
}

template void map_blocks(const HostLevel&, const SparseMatrixView<float>&, const MatrixProblem<float>&,
                         const Weigher<float>&);
template void map_blocks(const HostLevel&, const SparseMatrixView<float>&, const MatrixProblem<double>&,
                         const Weigher<double>&);
template void map_blocks(const HostLevel&, const SparseMatrixView<double>&, const MatrixProblem<double>&,
                         const Weigher<double>&);

}  // namespace metamr::detail
