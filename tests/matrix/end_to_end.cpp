#include <algorithm>

#include "matrix/exact_products.hpp"
#include "metamr/core/matrix_buffer.hpp"
#include "support/typed_level.hpp"

using namespace metamr;
using test::level;
using test::Values;

namespace {

struct SoftShares {
  float stiffness;

  METAMR_HD void operator()(auto& team, const auto& row, const auto& scores) const {
    const auto e = exp(stiffness * (scores - team.min(scores)));
    team.emit(row.weight / team.sum(e) * e);
  }
};

template <class Scores>
void check_soft_sums(const Scores& scores, const test::TrialShape& shape, bool has_giant = false) {
  const test::SoftSums trial{shape, Scores::kind, has_giant};
  const MatrixBuffer<float> model{level(), shape.k, shape.d, trial.matrix};
  const MapReduceJob job{Scored{scores, SoftShares{trial.stiffness}}, WeightedRows<double>{shape.k, shape.d}};
  const auto totals = job.run(level(), trial.table.spread(), model);
  CAPTURE(shape.k, shape.d, shape.values, Scores::kind, has_giant);
  CHECK(trial.error_in_floats < 1e-5);
  CHECK(trial.error_of(totals.value()) <= std::max(2e-6, 4 * trial.error_in_floats));
}

}  // namespace

TEST_CASE("scores, a softmax and totals together are as accurate as a loop in f32", "[once]") {
  for (const auto& [k, d] : test::routes) {
    for (const Values values :
         {Values::plain, Values::scaled_columns, Values::shifted, Values::two_groups, Values::tiny_weights}) {
      check_soft_sums(Dots{}, {1001, k, d, values});
      check_soft_sums(SquaredDistances{}, {1001, k, d, values});
    }
    check_soft_sums(Dots{}, {1001, k, d}, true);
  }
}
