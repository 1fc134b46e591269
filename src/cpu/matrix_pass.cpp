#include "cpu/matrix_pass.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "cpu/chain_stacks.hpp"
#include "cpu/matrix_products.hpp"
#include "cpu/matrix_tuning.hpp"
#include "cpu/matrix_vectors.hpp"
#include "metamr/core/threads.hpp"
#include "metamr/detail/job/score_terms.hpp"

namespace metamr::detail {
namespace {

/// Keeps the tasks' memory on cache lines of their own.
template <class T>
Index whole_lines(Index count) {
  return round_up(count, 2 * cpu_tuning::cache_line / Index{sizeof(T)});
}

/// All weighted totals of some rows, as one run of doubles.
struct PassTotals {
  FeatureTotals features;
  MatrixView<double> products;
  double* sums;
  Index size;

  template <class S>
  static PassTotals in(double* memory, const MatrixProblem<S>& problem, Shape features) {
    Index used = 0;
    const auto take = [&](bool is_wanted, Shape shape) {
      const MatrixView<double> matrix{memory != nullptr ? memory + used : nullptr, shape.keys,
                                      is_wanted ? shape.width : 0};
      used += whole_lines<double>(shape.keys * matrix.columns());
      return matrix;
    };
    const Index k = problem.k;
    return {{take(problem.sums_features(), features), take(problem.squares.is_wanted, features)},
            take(problem.products.is_wanted, {round_up(k, 2), round_up(k, vector_lanes<S>())}),
            take(problem.has_totals(), {1, k}).data(),
            used};
  }
};

template <class S>
class MatrixPass {
 public:
  MatrixPass(const HostLevel& level, const MatrixProblem<S>& problem, const PassPlan& plan, MatrixRoute<S>& route,
             const Weigher<S>& weigher)
      : level_(level),
        problem_(problem),
        plan_(plan),
        route_(route),
        weigher_(weigher),
        steps_(divide_up(divide_up(plan.rows, plan.tasks), plan.block_rows)),
        // A chain must outweigh resetting and joining its table.
        steps_per_chain_(std::max<Index>(
            std::max(cpu_tuning::records_per_chain, weigher.side.bytes / problem.k) / plan.block_rows, 1)),
        side_(level, weigher.side, plan.tasks, divide_up(steps_, steps_per_chain_)),
        table_size_(PassTotals::in(nullptr, problem, plan.totals).size),
        shares_table_(plan.tasks > 1 && problem.has_totals() &&
                      (plan.shares_table ||
                       plan.tasks * table_size_ * Index{sizeof(double)} > matrix_tuning::private_tables_bytes)),
        tables_(level, (shares_table_ ? 1 : plan.tasks) * table_size_, Allocation::scratch),
        capacity_(round_up(plan.block_rows, matrix_tuning::tile_rows)),
        stride_(padded_stride<S>(problem.k)),
        values_(level, plan.tasks * whole_lines<S>(capacity_ * (2 * stride_ + 1)), Allocation::scratch),
        indices_(level, plan.tasks * whole_lines<int>(2 * capacity_), Allocation::scratch),
        blocks_(level, plan.tasks, Allocation::scratch) {}

  void run() {
    shares_table_ ? run_with_one_table() : run_with_own_tables();
    side_.join_into(weigher_.side_table);
    const PassTotals totals = table(0);
    const Index k = problem_.k;
    if (problem_.sums_features()) route_.put(totals.features, totals.sums);
    put_row(problem_.sums, 0, {totals.sums, k});
    for (Index j = 0; j < k && problem_.products.is_wanted; ++j) {
      put_row(problem_.products, j, {totals.products[j].data(), k});
    }
  }

 private:
  void on_tasks(FunctionRef<void(int)> work) const { on_threads(plan_.tasks, std::cref(work)); }
  double* cells_of(int task) { return tables_.data() + task * table_size_; }
  PassTotals table(int task) { return PassTotals::in(cells_of(task), problem_, plan_.totals); }

  void run_with_own_tables() {
    on_tasks([&](int task) {
      std::fill_n(cells_of(task), table_size_, 0.0);
      const PassTotals totals = table(task);
      RowBlock<S> block = empty_block(task);
      for (Index step = 0; step < steps_; ++step) {
        weigh(block, step);
        add(block, totals, {});
      }
    });
    if (plan_.tasks == 1) return;
    on_shares(task_count(level_, table_size_, plan_.tasks), table_size_, [&](Extent part) {
      double* const into = cells_of(0);
      for (int task = 1; task < plan_.tasks; ++task) {
        const double* const from = cells_of(task);
        for (Index cell = part.first; cell < part.end(); ++cell) into[cell] += from[cell];
      }
    });
  }

  /// By turns, each task weighs a block, and then adds all of those blocks to its share of the table.
  void run_with_one_table() {
    on_tasks([&](int task) {
      const Extent part = even_share(table_size_, task, plan_.tasks);
      std::fill_n(cells_of(0) + part.first, part.count, 0.0);
      blocks_.data()[task] = empty_block(task);
    });
    const PassTotals totals = table(0);
    for (Index step = 0; step < steps_; ++step) {
      on_tasks([&](int task) { weigh(blocks_.data()[task], step); });
      on_tasks([&](int task) {
        for (const RowBlock<S>& block : blocks_.view()) add(block, totals, {task, plan_.tasks});
      });
    }
  }

  RowBlock<S> empty_block(int task) {
    const Index size = values_.size() / plan_.tasks;
    const Index cells = capacity_ * stride_;
    S* const values = values_.data() + task * size;
    int* const indices = indices_.data() + task * (indices_.size() / plan_.tasks);
    std::fill_n(values, cells, S{});  // for the weights' padding
    return {.task = task,
            .scores = {values + cells, capacity_, problem_.score_count(), stride_},
            .keys = indices,
            .keyed_weights = values + 2 * cells,
            .full = {indices + capacity_, 0},
            .weights = {values, 0, problem_.k, stride_}};
  }

  /// A task with a shorter share may have no rows left for the last step.
  Extent rows_at(int task, Index step) const {
    const Extent share = even_share(plan_.rows, task, plan_.tasks);
    const Index done = std::min(step * plan_.block_rows, share.count);
    return {share.first + done, std::min(plan_.block_rows, share.count - done)};
  }

  void weigh(RowBlock<S>& block, Index step) {
    block.rows = rows_at(block.task, step);
    block.upcoming = rows_at(block.task, step + 1);
    if (problem_.kind != ScoreKind::none && block.rows.count > 0) route_.score(block);
    const Index chain = step / steps_per_chain_;
    const MatrixView<S> weights{block.weights.data(), block.rows.count, problem_.k, stride_};
    weigher_.weigh({block.rows, block.scores, weights, block.keys, step % steps_per_chain_ == 0},
                   side_.table(block.task, chain));
    const bool is_last = step + 1 == steps_;
    if (is_last || (step + 1) % steps_per_chain_ == 0) side_.close(block.task, chain, is_last);
    if (problem_.has_totals()) gather_weights(block, weights);
    if (problem_.sums_features()) route_.stage(block);
  }

  /// Sets the weights under a key aside, and moves the full rows of weights together.
  static void gather_weights(RowBlock<S>& block, MatrixView<S> weights) {
    const View<const int> keys{block.keys, weights.rows()};
    const bool are_all_full = std::count(keys.begin(), keys.end(), all_weights) == keys.size();
    Index count = are_all_full ? keys.size() : 0;
    std::iota(block.full.data(), block.full.data() + count, 0);
    for (int i = 0; i < keys.size() && !are_all_full; ++i) {
      const int key = block.keys[i];
      if (key >= 0) block.keyed_weights[i] = weights[i][key];
      if (key != all_weights) continue;
      if (count < i) std::copy_n(weights[i].data(), weights.columns(), weights[count].data());
      block.full[count++] = i;
    }
    block.full = {block.full.data(), count};
    block.weights = weights.slice({0, count});
  }

  void add(const RowBlock<S>& block, const PassTotals& totals, TableShare share) const {
    if (problem_.sums_features()) route_.add(block, totals.features, share);
    const bool needs_sums = problem_.sums.is_wanted || (has_origin(problem_) && problem_.sums_features());
    const bool needs_products = problem_.products.is_wanted;
    if (!needs_sums && !needs_products) return;
    const Extent centres = share_in_units(problem_.k, matrix_tuning::tile_rows, share.part, share.parts);
    const MatrixView<const S> weights = block.weights.slice_columns(centres);
    if (needs_sums) add_columns(weights, totals.sums + centres.first);
    if (needs_products) add_weighted_rows<S>(weights, block.weights, totals.products.slice(centres));
    for (Index i = 0; i < block.rows.count && block.full.size() < block.rows.count; ++i) {
      const Index j = block.keys[i];
      if (j < centres.first || j >= centres.end()) continue;
      const double weight = block.keyed_weights[i];
      totals.sums[j] += weight;
      if (needs_products) totals.products[j][j] += weight * weight;
    }
  }

  static void add_columns(MatrixView<const S> weights, double* sums) {
    with_widest_vectors([&](auto bytes) {
      const auto add_piece = [&]<int Lanes>(std::integral_constant<int, Lanes>, Index j) {
        using Doubles = Simd<double, Lanes>;
        typename Doubles::Vector even{};
        typename Doubles::Vector odd{};
        typename Doubles::Vector next;
        for (Index i = 0; i < weights.rows(); ++i) {
          Doubles::load(next, &weights[i][j]);
          next += even;  // two sums by turns hide the latency
          even = odd;
          odd = next;
        }
        Doubles::add_to(sums + j, even + odd);
      };
      constexpr int lanes = bytes() / sizeof(double);
      Index j = 0;
      for (; j + lanes <= weights.columns(); j += lanes) add_piece(fixed<lanes>, j);
      for (; j + 2 <= weights.columns(); j += 2) add_piece(fixed<2>, j);
      if (j < weights.columns()) add_piece(fixed<1>, j);
    });
  }

  const HostLevel& level_;
  const MatrixProblem<S>& problem_;
  const PassPlan& plan_;
  MatrixRoute<S>& route_;
  const Weigher<S>& weigher_;
  Index steps_;
  Index steps_per_chain_;
  ChainStacks side_;
  Index table_size_;
  bool shares_table_;
  Buffer<double> tables_;
  Index capacity_;  ///< of a block, in rows
  Index stride_;
  Buffer<S> values_;
  Buffer<int> indices_;
  Buffer<RowBlock<S>> blocks_;
};

}  // namespace

template <class S>
void run_pass(const HostLevel& level, const MatrixProblem<S>& problem, const PassPlan& plan, MatrixRoute<S>& route,
              const Weigher<S>& weigher) {
  MatrixPass<S>{level, problem, plan, route, weigher}.run();
}

void put_row(const WeightedTable& table, Index key, View<const double> values) {
  if (!table.is_wanted) return;
  const Index cell = key * table.shape.width;
  if (table.is_double) {
    std::copy(values.begin(), values.end(), static_cast<double*>(table.cells) + cell);
  } else {
    std::copy(values.begin(), values.end(), static_cast<float*>(table.cells) + cell);
  }
}

template void run_pass(const HostLevel&, const MatrixProblem<float>&, const PassPlan&, MatrixRoute<float>&,
                       const Weigher<float>&);
template void run_pass(const HostLevel&, const MatrixProblem<double>&, const PassPlan&, MatrixRoute<double>&,
                       const Weigher<double>&);

}  // namespace metamr::detail
