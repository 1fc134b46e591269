#include <utility>

#include "matrix/trial.hpp"

using namespace metamr;
using test::About;
using test::check_products;
using test::Emits;
using test::routes;
using test::TrialShape;
using test::Values;

namespace {

void check_all_kinds(const TrialShape& shape) {
  check_products<Dots, float>(shape);
  check_products<SquaredDistances, float>(shape);
  check_products<ScaledDistances, float, float, true, false>(shape);
  check_products<ScaledDistances, float, double, true>(shape);
  check_products<Dots, double>(shape);
}

}  // namespace

TEST_CASE("both products are as accurate as f32 at any shape", "[once]") {
  for (const Index k : {1, 2, 7, 16, 17, 100, 1000}) {
    for (const Index d : {1, 3, 32, 33, 100, 784, 5000}) {
      const Index rows = k * d > 500'000 ? 3 : k * d > 5'000 ? 35 : 131;
      check_products<Dots, float>({rows, k, d, Values::plain, About::zero, Emits::rows, k % 2});
      check_products<SquaredDistances, float>(
          {rows, k, d, Values::plain, About::zero, Emits::rows, k % 2 == 0 ? 3 : 4});
      check_products<ScaledDistances, float, float, true, false>({rows, k, d});
    }
  }
}

TEST_CASE("a matrix map takes no rows, one row, and ranks without any") {
  for (const auto& [k, d] : routes) {
    for (const Index rows : {0, 1, 67}) check_all_kinds({rows, k, d});
  }
}

TEST_CASE("both products stay accurate on badly scaled, shifted and far-apart values", "[once]") {
  for (const auto& [k, d] : routes) {
    for (const Values values :
         {Values::scaled_columns, Values::shifted, Values::two_groups, Values::tight_groups, Values::tiny_weights}) {
      check_products<Dots, float>({1001, k, d, values});
      check_products<SquaredDistances, float>({1001, k, d, values});
      if (values == Values::tiny_weights) continue;
      check_products<Dots, float>({101, k, d, values, About::one_origin});
      check_products<ScaledDistances, float, float, true, false>({101, k, d, values, About::one_origin});
      check_products<ScaledDistances, float, float, true, false>({101, k, d, values, About::own_origins});
      check_products<SquaredDistances, float, float, false, true>({101, k, d, values});
      check_products<ScaledDistances, float, double, true>({101, k, d, values, About::own_origins});
    }
  }
}

TEST_CASE("both products stay accurate beside a few values far above or below their column's others", "[once]") {
  for (const auto& [k, d] : routes) {
    for (const Values values : {Values::rare_giants, Values::dwarf_rows, Values::dwarf_factors}) {
      check_products<Dots, float>({501, k, d, values, About::zero, Emits::both});
      check_products<SquaredDistances, float>({501, k, d, values, About::zero, Emits::both});
      check_products<ScaledDistances, float, float, true, false>({101, k, d, values, About::zero, Emits::both});
    }
  }
}

TEST_CASE("misfits stay accurate where each of a GPU's teams takes several tiles", "[once]") {
  for (const auto& [k, d] : {std::pair<Index, Index>{40, 33}, {120, 5}}) {
    check_products<Dots, float>({40'001, k, d, Values::rare_giants});
    check_products<ScaledDistances, float, float, true, false>({20'001, k, d, Values::dwarf_rows});
  }
}

TEST_CASE("a record may emit a row of weights, one weight, or none") {
  for (const auto& [k, d] : routes) {
    for (const Emits emits : {Emits::keys, Emits::both}) {
      check_all_kinds({301, k, d, Values::plain, About::zero, emits});
      check_products<ScaledDistances, float, double, true>({301, k, d, Values::two_groups, About::own_origins, emits});
    }
  }
}

TEST_CASE("a map may use only the second product") {
  for (const auto& [k, d] : routes) {
    check_products<NoScores, double, double, true>({67, k, d, Values::plain, About::one_origin});
    check_products<NoScores, float>({67, k, d, Values::shifted, About::one_origin});
  }
}

TEST_CASE("long sums of weighted rows keep their accuracy", "[once]") {
  check_products<Dots, float>({3'000'001, 2, 2, Values::shifted});
  check_products<SquaredDistances, float>({150'001, 120, 1, Values::shifted, About::zero, Emits::keys});
  check_products<Dots, float>({150'001, 120, 1, Values::shifted});
}

TEST_CASE("sparse rows take the same functor") {
  for (const auto& [k, d] : routes) {
    for (const Emits emits : {Emits::rows, Emits::keys})
      check_all_kinds({67, k, d, Values::plain, About::zero, emits, 0, true});
    check_products<Dots, float>({67, k, d, Values::shifted, About::one_origin, Emits::both, 0, true});
    check_products<ScaledDistances, float, double, true>(
        {67, k, d, Values::plain, About::own_origins, Emits::rows, 0, true});
  }
}

TEST_CASE("squares of sparse rows keep their digits about an origin far from 0") {
  for (const auto& [k, d] : {std::pair<Index, Index>{3, 1}, {7, 300}, {40, 33}}) {
    for (const About about : {About::one_origin, About::own_origins}) {
      for (const Emits emits : {Emits::rows, Emits::keys}) {
        const TrialShape shape{1001, k, d, Values::timestamps, about, emits, 0, true};
        check_products<ScaledDistances, float, float, true, false>(shape);
        check_products<ScaledDistances, float, double, true>(shape);
      }
    }
  }
}
