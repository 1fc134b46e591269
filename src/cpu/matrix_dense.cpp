// A matrix map's products on dense rows.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "cpu/matrix_model.hpp"
#include "cpu/matrix_pass.hpp"

namespace metamr::detail {
namespace {

template <class S>
bool all_finite(View<const S> values) {
  return std::all_of(values.begin(), values.end(), [](S value) { return is_finite(value); });
}

template <class S>
PassPlan plan_dense_pass(const HostLevel& level, const MatrixProblem<S>& problem, Index rows) {
  using namespace matrix_tuning;
  const Index k = problem.k;
  const Index d = problem.d;
  const int tasks = task_count(level, divide_up(rows, tile_rows), tile_rows * (k * d / 8 + d + 4 * k));
  const Index row_bytes = ((problem.squares.is_wanted ? 2 : 1) * d + 2 * k) * Index{sizeof(S)};
  // Each block reads the model and the totals once, so it needs more rows where those outgrow the cache.
  const Index least_rows = std::min(std::clamp<Index>(k / 2, 48, most_block_rows), most_block_bytes / row_bytes);
  const Index block_rows = std::clamp<Index>(std::max(block_bytes / row_bytes, least_rows), tile_rows, most_block_rows);
  return {.rows = rows,
          .tasks = tasks,
          .block_rows = std::min(block_rows / tile_rows * tile_rows, divide_up(rows, tasks)),
          .totals = {round_up(k, 2), round_up(d, vector_lanes<S>())}};
}

/// A row that counts towards one centre's totals.
template <class T>
struct WeightedRow {
  const T* x;
  double weight;
};

/// Adds Σ weight × (x − about), and its squares if there are any, to `Vectors` vectors of one centre's totals.
template <int Lanes, int Vectors, bool Squares, class T, class S>
METAMR_HOST_INLINE void add_differences(View<const WeightedRow<T>> rows, const S* about, double* sums, double* squares,
                                        Index column) {
  using Doubles = Simd<double, Lanes>;
  typename Doubles::Vector origin[Vectors];
  typename Doubles::Vector first[Vectors];
  typename Doubles::Vector second[Vectors];
  METAMR_UNROLLED
  for (int v = 0; v < Vectors; ++v) {
    Doubles::load(origin[v], about + column + v * Lanes);
    Doubles::load(first[v], sums + column + v * Lanes);
    if constexpr (Squares) Doubles::load(second[v], squares + column + v * Lanes);
  }
  for (const WeightedRow<T>& row : rows) {
    METAMR_UNROLLED
    for (int v = 0; v < Vectors; ++v) {
      typename Doubles::Vector gap;
      Doubles::load(gap, row.x + column + v * Lanes);
      gap -= origin[v];
      first[v] += row.weight * gap;
      if constexpr (Squares) second[v] += row.weight * gap * gap;
    }
  }
  METAMR_UNROLLED
  for (int v = 0; v < Vectors; ++v) {
    Doubles::store(sums + column + v * Lanes, first[v]);
    if constexpr (Squares) Doubles::store(squares + column + v * Lanes, second[v]);
  }
}

template <int Bytes, bool Squares, class T, class S>
METAMR_HOST_INLINE void add_differences(View<const WeightedRow<T>> rows, const S* about, double* sums, double* squares,
                                        Extent columns) {
  constexpr int lanes = Bytes / sizeof(double);
  Index c = columns.first;
  for (; c + 4 * lanes <= columns.end(); c += 4 * lanes) {
    add_differences<lanes, 4, Squares>(rows, about, sums, squares, c);
  }
  for (; c + lanes <= columns.end(); c += lanes) add_differences<lanes, 1, Squares>(rows, about, sums, squares, c);
  for (; c < columns.end(); ++c) add_differences<1, 1, Squares>(rows, about, sums, squares, c);
}

template <class T, class S>
class DenseRoute final : public MatrixRoute<S> {
 public:
  DenseRoute(const HostLevel& level, MatrixView<const T> x, const MatrixProblem<S>& problem, const PassPlan& plan)
      : level_(level),
        x_(x),
        problem_(problem),
        model_(level, problem),
        stages_once_(problem.kind != ScoreKind::none && std::ranges::equal(model_.shift(), model_.frame())),
        reads_in_place_(gains_nothing_by_copies()),
        capacity_(round_up(plan.block_rows, matrix_tuning::tile_rows)),
        stride_(padded_stride<S>(problem.d)),
        copies_(problem.squares.is_wanted ? 2 : 1),
        staged_(level, plan.tasks * copies_ * capacity_ * stride_, Allocation::scratch) {
    // The products read the padding.
    on_shares(plan.tasks, staged_.size(),
              [&](Extent part) { std::fill_n(staged_.data() + part.first, part.count, 0); });
  }

  void score(const RowBlock<S>& block) override {
    const MatrixView<const T> x = x_.slice(block.rows);
    MatrixView<const S> shifted = in_place(block.rows);
    if (shifted.data() == nullptr) shifted = subtract(staged(block.task, 0, x.rows()), x, nullptr, model_.shift());
    const MatrixView<S> scores = block.scores.slice({0, x.rows()});
    multiply_scores<S>(model_.product(), shifted, scores, bytes_of(block.upcoming));
    if (model_.expands()) {
      with_widest_vectors([&](auto bytes) { finish_distances<bytes()>(x, shifted, scores); });
    } else if (problem_.kind != ScoreKind::dots) {
      check_distances(x, scores);
    }
  }

  void stage(const RowBlock<S>& block) override {
    const MatrixView<S> framed = staged(block.task, 0, block.full.size());
    if (sums_in_place(block)) return;
    if (!stages_once_ || in_place(block.rows).data() != nullptr || framed.rows() < block.rows.count) {
      subtract(framed, x_.slice(block.rows), block.full.data(), model_.frame());
    }
    if (!problem_.squares.is_wanted) return;
    S* const squares = staged(block.task, 1, 0).data();
    const S* const values = framed.data();
    const Index count = framed.rows() * stride_;
    with_widest_vectors([&](auto /*bytes*/) {
      METAMR_VECTOR_LOOP
      for (Index i = 0; i < count; ++i) squares[i] = values[i] * values[i];
    });
  }

  void add(const RowBlock<S>& block, const FeatureTotals& totals, TableShare share) const override {
    Extent centres{0, problem_.k};
    Extent columns{0, problem_.d};
    if (problem_.k > problem_.d) {
      centres = share_in_units(problem_.k, matrix_tuning::tile_rows, share.part, share.parts);
    } else {
      columns = share_in_units(problem_.d, cpu_tuning::cache_line / sizeof(S), share.part, share.parts);
    }
    for (int copy = 0; copy < copies_; ++copy) {
      const MatrixView<const S> x =
          sums_in_place(block) ? in_place(block.rows) : staged(block.task, copy, block.full.size());
      add_weighted_rows<S>(block.weights.slice_columns(centres), x.slice_columns(columns),
                           (copy == 0 ? totals.rows : totals.squares).slice(centres).slice_columns(columns),
                           model_.far() != nullptr ? model_.far() + centres.first : nullptr);
    }
    if (problem_.squares.is_wanted) {
      add_directly<true>(block, totals, centres, columns);
    } else {
      add_directly<false>(block, totals, centres, columns);
    }
  }

  void put(const FeatureTotals& totals, const double* sums) const override {
    const bool is_plain = model_.far() == nullptr && !problem_.squares.is_wanted;
    on_shares(task_count(level_, problem_.k, problem_.d), problem_.k, [&](Extent centres) {
      const MatrixProblem<S> problem = problem_;  // a copy, which stores to the totals leave alone
      for (Index j = centres.first; j < centres.end(); ++j) {
        if (is_plain) put_row(problem.rows, j, {totals.rows[j].data(), problem.d});
        const S* const about = model_.about(j);
        for (Index c = 0; c < problem.d && !is_plain; ++c) {
          const double squares = problem.squares.is_wanted ? totals.squares[j][c] : 0;
          if (!put_totals(problem, j, c, {totals.rows[j][c], squares, sums[j], about[c]})) {
            throw_on(Fault::square_overflows);
          }
        }
      }
    });
  }

 private:
  /// A task's rows as the products read them: copy 0 holds differences, and copy 1 their squares.
  MatrixView<S> staged(int task, int copy, Index rows) const {
    return {cells_ + (task * copies_ + copy) * capacity_ * stride_, rows, problem_.d, stride_};
  }

  /// A copy aligns the rows, which pays only if many centres read them.
  bool gains_nothing_by_copies() const {
    return problem_.k <= matrix_tuning::most_centres_in_place && x_.stride() == x_.columns() &&
           x_.stride() * Index{sizeof(T)} % matrix_tuning::clashing_stride != 0 &&
           std::ranges::all_of(model_.shift(), [](S value) { return value == 0; });
  }

  /// The rows themselves if the first product needs no copy of them, else null. Later rows serve as their padding.
  MatrixView<const S> in_place([[maybe_unused]] Extent rows) const {
    if constexpr (std::is_same_v<T, S>) {
      if (reads_in_place_ && rows.end() + cpu_tuning::cache_line / Index{sizeof(S)} <= x_.rows()) return x_.slice(rows);
    }
    return {};
  }

  bool sums_in_place(const RowBlock<S>& block) const {
    return stages_once_ && copies_ == 1 && block.full.size() == block.rows.count &&
           in_place(block.rows).data() != nullptr;
  }

  /// Empty where the gaps between the rows are longer than the rows.
  View<const std::byte> bytes_of(Extent rows) const {
    if (rows.count == 0 || x_.stride() > 2 * x_.columns()) return {};
    return {reinterpret_cast<const std::byte*>(x_[rows.first].data()), rows.count * x_.stride() * Index{sizeof(T)}};
  }

  /// Row i comes from x[picks[i]], or from x[i] without picks.
  static MatrixView<S> subtract(MatrixView<S> to, MatrixView<const T> x, const int* picks, View<const S> point) {
    with_widest_vectors([=](auto bytes) {
      for (Index i = 0; i < to.rows(); ++i) {
        ShortRowLanes<bytes()>{}.assign(to[i], x[picks != nullptr ? picks[i] : i] - point);
      }
    });
    return to;
  }

  /// Adds each row's squared length to its dot products, and takes differences for the distances that do not hold.
  template <int Bytes>
  METAMR_HOST_INLINE void finish_distances(MatrixView<const T> x, MatrixView<const S> shifted,
                                           MatrixView<S> scores) const {
    using Bits = std::conditional_t<sizeof(S) == sizeof(float), std::uint32_t, std::uint64_t>;
    constexpr int lanes = Bytes / sizeof(S);
    constexpr Index group = 8 * sizeof(Bits);
    const Index k = problem_.k;
    const S* const floors = model_.floors();
    const MatrixView<const S> centres = problem_.model.matrix;
    const CpuLanes<Bytes> team;
    for (Index i = 0; i < x.rows(); ++i) {
      S* const row = scores[i].data();
      const S length = team.fold(Sum<S>{}, square(shifted[i]));
      for (Index first = 0; first < k; first += group) {
        const auto count = static_cast<int>(std::min(group, k - first));
        Bits doubtful = 0;
        const int padded = (count + lanes - 1) & -lanes;
#pragma omp simd reduction(| : doubtful) simdlen(lanes)
        for (int j = 0; j < padded; ++j) {
          const S distance = row[first + j] += length;
          doubtful |= bit_at<Bits>[j] & -static_cast<Bits>(!(distance >= floors[first + j]) | !(distance < highest<S>));
        }
        for (doubtful &= ~Bits{} >> (group - count); doubtful != 0; doubtful &= doubtful - 1) {
          const Index j = first + std::countr_zero(doubtful);
          row[j] = team.fold(Sum<S>{}, square(x[i] - centres[j]));
          if (!is_finite(row[j])) throw_if_overflowed(x[i], j);
        }
      }
    }
  }

  template <class Bits>
  static constexpr auto bit_at = [] {
    std::array<Bits, 8 * sizeof(Bits)> bits{};
    for (std::size_t i = 0; i < bits.size(); ++i) bits[i] = Bits{1} << i;
    return bits;
  }();

  void check_distances(MatrixView<const T> x, MatrixView<const S> scores) const {
    S total = 0;
    with_widest_vectors([&](auto bytes) {
      using Lanes = Simd<S, bytes() / sizeof(S)>;
      constexpr int lanes = bytes() / sizeof(S);
      typename Lanes::Vector sum{};
      typename Lanes::Vector next;
      for (Index i = 0; i < scores.rows(); ++i) {
        typename Lanes::Vector of_row{};
        for (Index j = 0; j < scores.columns(); j += lanes) {
          Lanes::load(next, &scores[i][j]);
          of_row += next;
        }
        sum += of_row;
      }
      for (int lane = 0; lane < lanes; ++lane) total += sum[lane];
    });
    for (Index i = 0; i < scores.rows() && !is_finite(total); ++i) {
      for (Index j = 0; j < scores.columns(); ++j) {
        if (!is_finite(scores[i][j])) throw_if_overflowed(x[i], j);
      }
    }
  }

  /// For a distance that is not finite. It stands if its operands were not finite either.
  __attribute__((noinline)) void throw_if_overflowed(View<const T> x, Index j) const {
    const ScoreModel<S>& model = problem_.model;
    if (all_finite(x) && all_finite(model.matrix[j]) && (model.scales.rows() == 0 || all_finite(model.scales[j]))) {
      throw_on(Fault::square_overflows);
    }
  }

  /// Adds what the product has left out: rows with a key, and centres that are far from the frame.
  template <bool Squares>
  void add_directly(const RowBlock<S>& block, const FeatureTotals& totals, Extent centres, Extent columns) const {
    const MatrixView<const T> x = x_.slice(block.rows);
    if (block.full.size() < x.rows()) {
      with_widest_vectors([&](auto bytes) {
        for (Index i = 0; i < x.rows(); ++i) {
          const Index j = block.keys[i];
          if (j < centres.first || j >= centres.end()) continue;
          const WeightedRow<T> row{x[i].data(), block.keyed_weights[i]};
          add_differences<bytes(), Squares>(View{&row, 1}, model_.about(j), totals.rows[j].data(),
                                            totals.squares[j].data(), columns);
        }
      });
    }
    for (Index j = centres.first; j < centres.end() && model_.far() != nullptr; ++j) {
      if (!model_.is_far(j)) continue;
      std::array<WeightedRow<T>, matrix_tuning::most_block_rows> rows;
      Index count = 0;
      for (Index i = 0; i < block.full.size(); ++i) {
        rows[count] = {x[block.full[i]].data(), block.weights[i][j]};
        count += block.weights[i][j] != 0 ? 1 : 0;
      }
      if (count == 0) continue;
      with_widest_vectors([&](auto bytes) {
        add_differences<bytes(), Squares>(View<const WeightedRow<T>>{rows.data(), count}, model_.about(j),
                                          totals.rows[j].data(), totals.squares[j].data(), columns);
      });
    }
  }

  const HostLevel& level_;
  MatrixView<const T> x_;
  const MatrixProblem<S>& problem_;
  PackedModel<S> model_;
  bool stages_once_;  ///< both products are of the same differences
  bool reads_in_place_;
  Index capacity_;  ///< of a block, in rows
  Index stride_;
  int copies_;
  Buffer<S> staged_;
  S* cells_ = staged_.data();
};

}  // namespace

template <class T, class S>
void map_blocks(const HostLevel& level, const MatrixView<const T>& x, const MatrixProblem<S>& problem,
                const Weigher<S>& weigher) {
  const PassPlan plan = plan_dense_pass(level, problem, x.rows());
  DenseRoute<T, S> route{level, x, problem, plan};
  run_pass<S>(level, problem, plan, route, weigher);
}

template void map_blocks(const HostLevel&, const MatrixView<const float>&, const MatrixProblem<float>&,
                         const Weigher<float>&);
template void map_blocks(const HostLevel&, const MatrixView<const float>&, const MatrixProblem<double>&,
                         const Weigher<double>&);
template void map_blocks(const HostLevel&, const MatrixView<const double>&, const MatrixProblem<double>&,
                         const Weigher<double>&);

}  // namespace metamr::detail
