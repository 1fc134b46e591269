#pragma once

#include <cstdint>
#include <type_traits>

#include "metamr/core/reduce.hpp"

// The reduces that a matrix map fills from its weights r. Several may hold one of each, beside any side totals.
// To all else they are ordinary sums.

namespace metamr {
namespace detail {

enum class Weighted : std::uint8_t { nothing, rows, squares, ones, weights };

template <class T, Weighted What>
struct WeightedSum : Sum<T> {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>, "weighted totals are float or double");
};

/// What one part of a reduce sums: nothing, for a side total.
template <class Kind>
inline constexpr Weighted weighted_in = Weighted::nothing;

template <template <class> class Table, class T, Weighted What>
inline constexpr Weighted weighted_in<Table<WeightedSum<T, What>>> = What;

template <class Reduce, Weighted What>
inline constexpr int count_of = weighted_in<Reduce> == What ? 1 : 0;

template <class... Reduces, Weighted What>
inline constexpr int count_of<Several<Reduces...>, What> = (count_of<Reduces, What> + ...);

template <class Reduce, Weighted What>
inline constexpr bool has_total = count_of<Reduce, What> != 0;

template <class Reduce>
inline constexpr bool takes_weights = count_of<Reduce, Weighted::rows> + count_of<Reduce, Weighted::squares> +
                                          count_of<Reduce, Weighted::ones> + count_of<Reduce, Weighted::weights> >
                                      0;

}  // namespace detail

/// `{k, columns}`: Σ r[j] × x for each j.
template <class T>
using WeightedRows = Keyed<detail::WeightedSum<T, detail::Weighted::rows>>;

/// `{k, columns}`: Σ r[j] × x², column by column.
template <class T>
using WeightedSquares = Keyed<detail::WeightedSum<T, detail::Weighted::squares>>;

/// `{k}`: Σ r.
template <class T>
using WeightSums = Vector<detail::WeightedSum<T, detail::Weighted::ones>>;

/// `{k, k}`: Σ r[i] × r[j].
template <class T>
using WeightProducts = Keyed<detail::WeightedSum<T, detail::Weighted::weights>>;

}  // namespace metamr
