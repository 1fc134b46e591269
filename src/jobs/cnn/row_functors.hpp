#pragma once

#include <cmath>
#include <cstdint>

#include "jobs/cnn/class_numbers.hpp"
#include "metamr/core/random.hpp"
#include "metamr/jobs/network_gradient.hpp"

// The work on whole rows at a pass's ends, and dropout, for both kinds of level.

namespace metamr::cnn {

/// For each value.
template <class T, class From, class To>
struct Convert {
  MatrixView<const From> from;
  MatrixView<To> to;
  T shift = 0;
  T scale = 1;

  METAMR_INLINE void operator()(Index value) const {
    const unsigned row = static_cast<unsigned>(value) / static_cast<unsigned>(from.columns());
    const Index column = value - row * from.columns();
    to[row][column] = static_cast<To>((static_cast<T>(from[row][column]) - shift) * scale);
  }
};

/// For each value. It serves the gradient too.
template <class T, class Stored>
struct Drop {
  Rows<T> rows;
  unsigned width;
  const std::uint64_t* seed;
  std::uint64_t stage;
  double share;
  const Stored* from;
  Stored* to;

  METAMR_INLINE void operator()(Index value) const {
    const unsigned row = static_cast<unsigned>(value) / width;
    const std::uint64_t row_seed = random_bits(random_bits(*seed, stage), rows.index_at(rows.position_of(row)));
    const bool dropped = random_uniform(row_seed, value - Index{row} * width) < share;
    to[value] = static_cast<Stored>(static_cast<T>(from[value]) * (dropped ? 0 : static_cast<T>(1 / (1 - share))));
  }
};

/// For each row. It writes to those of the last four that are not null.
template <class T, class Stored>
struct SoftmaxLoss {
  Rows<T> rows;
  MatrixView<const Stored> scores;
  NetworkLoss* losses;
  Stored* gradient;
  T* probabilities;
  std::int32_t* labels;

  METAMR_INLINE void operator()(Index i) const {
    const Index classes = scores.columns();
    const auto score = [&](Index c) { return static_cast<T>(scores[i][c]); };
    Index best = 0;
    for (Index c = 1; c < classes; ++c) best = score(c) > score(best) ? c : best;
    if (labels != nullptr) labels[i] = static_cast<std::int32_t>(best);
    T sum = 0;
    for (Index c = 0; c < classes; ++c) sum += std::exp(score(c) - score(best));
    const auto log_probability = [&, log_sum = std::log(sum)](Index c) { return score(c) - score(best) - log_sum; };
    for (Index c = 0; probabilities != nullptr && c < classes; ++c) {
      probabilities[i * classes + c] = std::exp(log_probability(c));
    }
    if (losses == nullptr) return;

    const Row<T> row = rows[i];
    const bool is_numbered = has_class_numbers(rows, classes);
    const auto target = [&](Index c) {
      return !is_numbered ? row.targets[c] : (row.y == static_cast<T>(c) ? T{1} : T{0});
    };
    T loss = 0;
    T all_targets = 0;
    for (Index c = 0; c < classes; ++c) {
      loss -= target(c) * log_probability(c);
      all_targets += target(c);
    }
    losses[i] = {row.weight != 0 ? row.weight * loss : 0, row.weight * target(best), row.weight};
    for (Index c = 0; gradient != nullptr && c < classes; ++c) {
      const T slope = all_targets * std::exp(log_probability(c)) - target(c);
      gradient[i * classes + c] = static_cast<Stored>(row.weight * slope);
    }
  }
};

}  // namespace metamr::cnn
