#include "metamr/data/column_major.hpp"

#include <utility>

#include "files/files.hpp"
#include "metamr/core/buffer.hpp"
#include "metamr/core/collectives.hpp"

namespace test {
namespace {

using namespace metamr;

TEST_CASE("column-major arrays are copied into rows, from the host's memory or the level's") {
  const Level& level = cluster();
  constexpr Index features = 35;
  constexpr Index width = features + 3;
  constexpr Index stride = 80;
  const Index rows = level.rank() == 1 ? 0 : 67;
  const Placement place = place_in_order(level, rows);
  Numbers cells(width * stride, -1);
  Whole expected;
  for (Index i = 0; i < place.total; ++i) {
    for (Index j = 0; j < width; ++j) {
      const auto cell = static_cast<double>(i * width + j);
      (j < features ? expected.x : j < width - 1 ? expected.y : expected.weights).push_back(cell);
      if (i >= place.first && i < place.first + rows) cells[j * stride + i - place.first] = cell;
    }
  }
  const Buffer<double> on_level{level, cells};
  for (const double* first : {std::as_const(cells).data(), on_level.data()}) {
    const Whole table = whole_of(copy_of_columns<double>(level, {.x = {first, rows, features, stride},
                                                                 .y = {first + features * stride, rows, 2, stride},
                                                                 .weights = {first + (width - 1) * stride, rows}}));
    CHECK(table.x == expected.x);
    CHECK(table.y == expected.y);
    CHECK(table.weights == expected.weights);
  }
  const auto why_refused = [&](const ColumnMajorArrays<double>& arrays) {
    return cause_of([&] { copy_of_columns(level, arrays); });
  };
  CHECK_THAT(why_refused({.x = {cells.data(), 3, 2, 2}}), contains("cannot be 2 columns of 3 with a stride of 2"));
  CHECK_THAT(why_refused({.x = {cells.data(), 3, 2}, .y = {cells.data(), 2, 1}}), contains("but 2 of targets"));
  CHECK_THAT(why_refused({.x = {nullptr, 3, 2}}), contains("a null pointer"));
}

}  // namespace
}  // namespace test
