// The squared hinge, and each class against the rest. The known answers are from references.py.

#include "metamr/jobs/one_versus_rest.hpp"

#include "checkpoints/folder.hpp"
#include "jobs/numbered_table.hpp"
#include "jobs/three_groups.hpp"
#include "support/sparse_table.hpp"

namespace test {
namespace {

using namespace metamr;

const AdmmOptions squared_hinge{.loss = AdmmLoss::squared_hinge, .l2 = 0.01, .intercept = false};

TEST_CASE("the squared hinge has scikit-learn's answer, and its model can be saved", "[svm][known]") {
  const Dataset<double> data = three_groups(1).spread();
  const AdmmFit fit = fit_admm(cluster(), data, squared_hinge);
  CHECK(fit.report.converged());
  CHECK_THAT(fit.objective, WithinRel(0.4507321741496, 1e-7));
  CHECK(relative_error(fit.model.coefficients, Numbers{-0.7165047965565, 0.4533309355741, -0.517944125186}) < 1e-4);

  const Folder folder;
  save(cluster(), fit.model, folder.path());
  const AdmmModel loaded = load_admm_model(cluster(), folder.path());
  CHECK(loaded.loss == AdmmLoss::squared_hinge);
  CHECK(score(cluster(), loaded, data).loss == score(cluster(), fit.model, data).loss);
}

TEST_CASE("a penalised intercept is the coefficient of a constant column", "[svm]") {
  constexpr double scaling = 0.5;
  Table<double> table = three_groups(1);
  for (double& value : table.x) value += 1;
  Table<double> wider{table.rows, table.columns + 1, {}, table.y, table.weights};
  for (Index i = 0; i < table.rows; ++i) {
    for (Index j = 0; j <= table.columns; ++j) wider.x.push_back(j < table.columns ? table.at(i, j) : scaling);
  }
  for (const AdmmLoss loss : {AdmmLoss::squared, AdmmLoss::hinge, AdmmLoss::squared_hinge}) {
    for (const auto& [l1, l2] : {std::pair{0.0, 0.05}, {0.002, 0.01}, {0.1, 0.0}}) {
      CAPTURE(loss, l1, l2);
      const AdmmFit known = fit_admm(cluster(), wider.spread(), {.loss = loss, .l1 = l1, .l2 = l2, .intercept = false});
      AdmmFit fit =
          fit_admm(cluster(), table.spread(), {.loss = loss, .l1 = l1, .l2 = l2, .intercept_scaling = scaling});
      CHECK(fit.report.converged());
      CHECK_THAT(fit.objective, WithinRel(known.objective, 1e-6));
      CHECK((fit.model.intercept == 0) == (known.model.coefficients.back() == 0));
      fit.model.coefficients.push_back(fit.model.intercept / scaling);
      CHECK(relative_error(fit.model.coefficients, known.model.coefficients) < 1e-3);
    }
  }
  CHECK_THROWS_WITH(fit_admm(cluster(), table.spread(), {.intercept_scaling = 0}),
                    contains("intercept_scaling must be"));
}

TEST_CASE("one-versus-rest has scikit-learn's answer, with a weight on a class", "[svm][known]") {
  const OneVersusRestOptions options{squared_hinge, {3, 1, 1}};
  const OneVersusRestFit fit =
      fit_one_versus_rest(cluster(), spread_classes(with_class_numbers(three_groups(3)), 3), options);
  REQUIRE(fit.reports.size() == 3);
  for (const Report& report : fit.reports) CHECK(report.converged());
  const Numbers known{0.7312491100512, -0.3655141959522, -0.3167189977792, -0.7165047965565, 0.4533309355741,
                      -0.517944125186, -0.1437658128231, -0.3418342748777, 0.349796895183};
  CHECK(relative_error(fit.model.coefficients, known) < 1e-4);
  CHECK(fit.model.schema.classes.size() == 3);
  const OneVersusRestFit one_hot = fit_one_versus_rest(cluster(), sparse_form(three_groups(3)).spread(), options);
  CHECK(relative_error(one_hot.model.coefficients, known) < 1e-4);
}

TEST_CASE("one-versus-rest refuses what is no class, and ends at an interrupt or its time limit", "[svm]") {
  Table<double> table = with_class_numbers(three_groups(3));
  const auto fit = [&](Index classes, const OneVersusRestOptions& options = {}) {
    return fit_one_versus_rest(cluster(), spread_classes(table, classes), options);
  };
  const std::atomic<bool> interrupt = cluster().rank() == 0;
  const OneVersusRestFit cut = fit(3, {{.loss = AdmmLoss::squared_hinge, .checkpoint = {.interrupt = &interrupt}}});
  REQUIRE(cut.reports.size() == 1);
  CHECK(cut.reports[0].reason == StopReason::interrupted);
  CHECK(cut.model.targets() == 3);
  const OneVersusRestFit late = fit(3, {{.loss = AdmmLoss::squared_hinge, .loop = {.seconds = 0}}});
  REQUIRE(late.reports.size() == 1);
  CHECK(late.reports[0].reason == StopReason::time_limit);

  CHECK_THROWS_WITH(fit(3, {{.loss = AdmmLoss::squared}}), contains("a classifier's loss"));
  CHECK_THROWS_WITH(fit(3, {squared_hinge, {1, 2}}), contains("2 class weights for 3 classes"));
  table.y.back() = 0.5;
  CHECK_THROWS_WITH(fit(3), contains("row 299"));
  std::ranges::replace(table.y, 0, 1);
  table.y.back() = 2;
  const OneVersusRestFit lacking = fit(3, {squared_hinge});
  CHECK(lacking.reports[0].converged());
  CHECK(lacking.model.intercept[0] == -1);
  CHECK(std::count(&lacking.model.coefficients[0], &lacking.model.coefficients[table.columns], 0.0) == table.columns);
  std::ranges::replace(table.y, 1, 2);
  CHECK_THROWS_WITH(fit(3), contains("of one class"));
}

}  // namespace
}  // namespace test
