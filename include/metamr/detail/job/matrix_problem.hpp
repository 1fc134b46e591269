#pragma once

#include <cstddef>
#include <type_traits>

#include "metamr/core/record.hpp"
#include "metamr/detail/job/layout.hpp"
#include "metamr/job/matrix_map.hpp"
#include "metamr/job/weighted_totals.hpp"

// A matrix map's products as the code that is compiled once sees them.

namespace metamr::detail {

/// One of a reduce's weighted totals, of floats or doubles, in the level's memory.
struct WeightedTable {
  bool is_wanted = false;
  bool is_double = false;
  Shape shape{};
  void* cells = nullptr;

  METAMR_INLINE void put(Index key, Index column, double value) const {
    const Index cell = key * shape.width + column;
    if (is_double) {
      static_cast<double*>(cells)[cell] = value;
    } else if (is_wanted) {
      static_cast<float*>(cells)[cell] = static_cast<float>(value);
    }
  }
};

/// S is the type of the scores and weights.
template <class S>
struct MatrixProblem {
  ScoreKind kind = ScoreKind::none;
  Index k = 0;
  Index d = 0;
  Index row_count = 0;
  ScoreModel<S> model{};
  WeightedTable rows{};
  WeightedTable squares{};
  WeightedTable sums{};
  WeightedTable products{};

  METAMR_INLINE Index score_count() const { return kind == ScoreKind::none ? 0 : k; }
  METAMR_INLINE bool sums_features() const { return rows.is_wanted || squares.is_wanted; }
  METAMR_INLINE bool has_totals() const { return sums_features() || sums.is_wanted || products.is_wanted; }
};

/// Sets k. Throws unless the model and the totals fit each other and the rows' columns.
template <class S>
void settle_shapes(MatrixProblem<S>& problem);

template <class State, std::size_t I>
concept HasMatrixAt =
    is_instance<State, Tuple> &&(State::size > I) && is_instance<std::tuple_element_t<I, State>, MatrixView>;

/// Stands for the model of a state that has none.
struct NoModel {
  using value_type = void;
};

template <ScoreKind Kind, class T, class State>
auto leading_parts([[maybe_unused]] const State& state) {
  if constexpr (Kind == ScoreKind::none) {
    return ScoreModel<T>{};
  } else if constexpr (is_instance<State, MatrixView> && Kind != ScoreKind::scaled_distances) {
    return ScoreModel<typename State::value_type>{.matrix = state};
  } else if constexpr (HasMatrixAt<State, 0> && (Kind != ScoreKind::scaled_distances || HasMatrixAt<State, 1>)) {
    ScoreModel<typename std::tuple_element_t<0, State>::value_type> model{.matrix = state[Part<0>{}]};
    if constexpr (Kind == ScoreKind::scaled_distances) {
      model.scales = state[Part<1>{}];
    } else if constexpr (Kind == ScoreKind::dots && State::size > 1) {
      if constexpr (is_instance<std::tuple_element_t<1, State>, View>) model.bias = state[Part<1>{}];
    }
    return model;
  } else {
    return NoModel{};
  }
}

/// T is the type of the rows.
template <class T, class Scores, class State>
auto score_model(const Scores& scores, [[maybe_unused]] const State& state) {
  using Pick = decltype(scores.pick);
  if constexpr (std::is_same_v<Pick, LeadingParts>) {
    return leading_parts<Scores::kind, T>(state);
  } else if constexpr (is_instance<Pick, ScoreModel>) {
    return scores.pick;
  } else if constexpr (std::is_invocable_v<const Pick&>) {
    return scores.pick();
  } else {
    return scores.pick(state);
  }
}

template <class Scores, class Records, class State>
using ScoreType = typename decltype(score_model<typename Records::value_type>(
    std::declval<const Scores&>(), std::declval<const State&>()))::value_type;

template <class Scores, class Records, class State, class Reduce>
auto matrix_problem(const Scores& scores, const Records& records, const State& state, const Layout<Reduce>& layout,
                    std::byte* table) {
  using T = typename Records::value_type;
  using S = ScoreType<Scores, Records, State>;
  MatrixProblem<S> problem{.kind = Scores::kind,
                           .d = records.x.columns(),
                           .row_count = records.x.rows(),
                           .model = score_model<T>(scores, state)};
  for_each_part<Layout<Reduce>::count>([&]<std::size_t I>(Part<I> i) {
    constexpr Weighted what = weighted_in<typename Layout<Reduce>::template PartType<I>>;
    if constexpr (what != Weighted::nothing) {
      WeightedTable& to = what == Weighted::rows      ? problem.rows
                          : what == Weighted::squares ? problem.squares
                          : what == Weighted::ones    ? problem.sums
                                                      : problem.products;
      to = {true, sizeof(*layout.cells(table, i)) == sizeof(double), layout.parts[i].shape(), layout.cells(table, i)};
    }
  });
  settle_shapes(problem);
  return problem;
}

/// The reduce's layout with the weighted totals shrunk to nothing.
template <class Reduce>
Layout<Reduce> side_totals(const Layout<Reduce>& layout) {
  return with_each_part(layout, []<class Kind>(Kind reduce) {
    if constexpr (weighted_in<Kind> != Weighted::nothing) reduce.width = 0;
    return reduce;
  });
}

}  // namespace metamr::detail
