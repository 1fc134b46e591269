#pragma once

#include <iterator>
#include <type_traits>

#include "metamr/core/level.hpp"
#include "metamr/core/record.hpp"

namespace metamr {

/// Local. This rank's even share of the records 0 to count-1, each of which is just its index.
inline Indices indices(const Level& level, Index count) {
  if (count < 0) detail::fail("cannot make ", count, " indices");
  return {even_share(count, level.rank(), level.ranks())};
}

/// Local. This rank's records as a range of the caller's, such as a Thrust one, which must outlive its use.
/// The level must be able to read it: a pointer is checked, another iterator is taken on trust.
template <class Iterator>
auto elements(const Level& level, Iterator first, Iterator last) {
  const auto count = static_cast<Index>(last - first);
  if constexpr (std::contiguous_iterator<Iterator> && std::is_lvalue_reference_v<decltype(*first)>) {
    const auto* data = std::to_address(first);
    level.guard([&] {
      if (count > 0 && !level.backend().reaches(data)) {
        detail::fail("the range is not in this level's memory: copy it into a metamr::Buffer");
      }
    });
    return Elements<decltype(data)>{data, count};
  } else {
    return Elements<Iterator>{first, count};
  }
}

template <class T>
auto elements(const Level& level, View<T> values) {
  return elements(level, values.begin(), values.end());
}

}  // namespace metamr
