#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "metamr/core/tuple.hpp"
#include "metamr/core/view.hpp"

// A matrix map scores each row against the k rows of a matrix, lets a functor turn those scores into k weights, and
// sums the weighted rows. The library does both products:
//
//   struct SoftmaxGradient {
//     METAMR_HD void operator()(auto& team, const auto& row, const auto& scores) const {
//       const auto e = exp(scores - team.max(scores));
//       team.emit(e / team.sum(e) - one_hot(row.y));
//     }
//   };
//   const MapReduceJob job{Scored{Dots{}, SoftmaxGradient{}}, WeightedRows<float>{k, d}};

namespace metamr {

/// The parts of a job's state that the products read, in the level's memory. All but `matrix` may be empty.
/// Scores and weights have the type T. A model of doubles may meet rows of floats, and the products are then in double.
template <class T>
struct ScoreModel {
  using value_type = T;

  MatrixView<const T> matrix{};   ///< k × columns: coefficients, or centres
  View<const T> bias{};           ///< k values that are added to dot products
  MatrixView<const T> scales{};   ///< k × columns, for ScaledDistances; none is negative
  View<const T> origin{};         ///< dot products and totals are of x − origin
  MatrixView<const T> origins{};  ///< k × columns: the totals of weight j are of x − origins[j] instead
};

namespace detail {

enum class ScoreKind : std::uint8_t { none, dots, distances, scaled_distances };

/// Finds a ScoreModel in a state's first parts.
struct LeadingParts {};

template <ScoreKind Kind, class Pick>
struct Scoring {
  static constexpr ScoreKind kind = Kind;

  Pick pick{};
};

}  // namespace detail

// Each kind of score reads the state's first parts. To read others, give it a function from the state's view to a
// ScoreModel, which the host calls before each pass: `Dots{[](const auto& s) { return ScoreModel<float>{...}; }}`.
// For a model that stays in one place, give it the ScoreModel itself.

/// x · matrix[j] + bias[j]. The state is the matrix, or a tuple that starts with it. A vector right after it is the
/// bias.
template <class Pick = detail::LeadingParts>
struct Dots : detail::Scoring<detail::ScoreKind::dots, Pick> {
  explicit Dots(Pick from_state = {}) : detail::Scoring<detail::ScoreKind::dots, Pick>{std::move(from_state)} {}
};

/// ‖x − matrix[j]‖². The state is the matrix, or a tuple that starts with it.
template <class Pick = detail::LeadingParts>
struct SquaredDistances : detail::Scoring<detail::ScoreKind::distances, Pick> {
  explicit SquaredDistances(Pick from_state = {})
      : detail::Scoring<detail::ScoreKind::distances, Pick>{std::move(from_state)} {}
};

/// Σ scales[j] × (x − matrix[j])². The state is a tuple that starts with the matrix and the scales.
template <class Pick = detail::LeadingParts>
struct ScaledDistances : detail::Scoring<detail::ScoreKind::scaled_distances, Pick> {
  explicit ScaledDistances(Pick from_state = {})
      : detail::Scoring<detail::ScoreKind::scaled_distances, Pick>{std::move(from_state)} {}
};

/// For a map that needs only the second product. Its scores are an empty row, and the reduce gives k.
template <class Pick = detail::LeadingParts>
struct NoScores : detail::Scoring<detail::ScoreKind::none, Pick> {
  explicit NoScores(Pick from_state = {}) : detail::Scoring<detail::ScoreKind::none, Pick>{std::move(from_state)} {}
};

/// Marks a functor as a matrix map. It is METAMR_HD, and is called once for each row and pass as
/// `(team, row, scores, state)`, or without the state: see MatrixTeam. Its reduce must commute.
template <class Scores, class Map>
struct Scored {
  Scored(Scores kind_of_scores, Map weigh) : scores(std::move(kind_of_scores)), map(std::move(weigh)) {}

  Scores scores;
  Map map;
};

}  // namespace metamr
