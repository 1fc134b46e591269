#include <algorithm>
#include <cmath>

#include "jobs/admm/consensus.hpp"
#include "jobs/admm/interior_point.hpp"
#include "jobs/admm/rows_loss.hpp"
#include "jobs/admm/support.hpp"
#include "jobs/linear/predictions.hpp"
#include "jobs/model_support.hpp"
#include "jobs/time_limit.hpp"
#include "jobs/underflow.hpp"
#include "metamr/iterate/meter.hpp"
#include "metamr/jobs/logistic_regression.hpp"

namespace metamr {
namespace {

using detail::fail;

void check(const AdmmOptions& options) {
  for (const auto& [name, value] :
       {std::pair{"l1", options.l1}, {"l2", options.l2}, {"the absolute tolerance", options.absolute_tolerance}}) {
    if (!std::isfinite(value) || value < 0) fail(name, " must be finite and not negative");
  }
  if (!(options.rho >= 1e-12 && options.rho <= 1e12)) fail("rho must be from 1e-12 to 1e12, not ", options.rho);
  if (!(options.relaxation > 0 && options.relaxation < 2))
    fail("the relaxation must be between 0 and 2, not ", options.relaxation);
  if (const double scaling = options.intercept_scaling; !(scaling >= 1e-12 && scaling <= 1e12) && scaling != HUGE_VAL)
    fail("intercept_scaling must be from 1e-12 to 1e12, or infinite, not ", scaling);
  if (options.loop.in_blocks())
    fail("ADMM solves each shard whole, so it takes no Fsp, migration or stealing; use Async");
}

void check_targets(Index targets, const Schema& schema, bool classifies) {
  const Index classes = std::ssize(schema.classes);
  if (classifies && classes > 0 && classes != 2) {
    fail("ADMM tells two classes apart, but the target has ", classes,
         classes > 2 ? "; logistic regression takes more" : "");
  }
  if (targets != 1 && !(classifies && targets == 2)) fail("ADMM needs one target column, not ", targets);
}

/// Collective. Counts host memory at the fit's peak, in doubles.
template <class T, class Matrix>
void require_memory(const Level& level, const Rows<T, Matrix>& rows, bool has_gram) {
  const auto columns = static_cast<double>(rows.x.columns());
  const auto stored = static_cast<double>(detail::stored_values(rows));
  // Two copies of half a double, while they are renumbered.
  const double indices = detail::is_sparse_rows<Rows<T, Matrix>> && !rows.streams() ? stored : 0;
  const auto all_stored = static_cast<double>(level.meet({.records = static_cast<Index>(stored)}).records);
  const double own_columns = rows.streams() ? columns : std::min(columns, stored);
  const double for_check = 32 * std::min(columns, all_stored) + 11 * own_columns;
  const auto gram_cells = static_cast<double>(admm::ShardGram::most_cells(level, rows));
  const double for_gram = has_gram ? 2 * std::min(own_columns * own_columns, gram_cells) : 0;
  const double for_shard =
      level.space() == Space::host ? 16 * own_columns + 7 * static_cast<double>(rows.size()) + for_gram : 0;
  const double own = std::max(16 * columns, 8 * columns + for_check + for_shard + indices);
  detail::require_bytes(level, own * sizeof(double), "ADMM's vectors",
                        "number the features without gaps, or use more nodes");
}

detail::AdmmTerms terms_on(const Level& level, AdmmLoss loss, ElasticNet penalty) {
  return dispatch(level, [&]<Space S>(const LevelIn<S>& /*on*/) {
    if (loss == AdmmLoss::squared) return detail::admm_terms<S>("admm", SquaredLoss{}, penalty);
    if (loss == AdmmLoss::logistic) return detail::admm_terms<S>("admm", LogisticLoss{}, penalty);
    if (loss == AdmmLoss::hinge) return detail::admm_terms<S>("admm", HingeLoss{}, penalty);
    if (loss == AdmmLoss::squared_hinge) return detail::admm_terms<S>("admm", SquaredHingeLoss{}, penalty);
    fail("a custom loss must be passed to the call as a functor: see metamr/jobs/admm_terms.hpp");
  });
}

/// Local. Throws on a bad value, also in a shard without weight.
template <class T, class Matrix>
ColumnMoments own_moments(const Level& leaf, Rows<T, Matrix> rows, const admm::Targets& targets) {
  if (!targets.has_weight()) rows.weights = nullptr;
  return rows.size() > 0 ? column_moments(leaf, rows) : ColumnMoments{};
}

/// Collective. The model has only its coefficients and intercept.
template <class T, class Matrix>
AdmmFit solve(const Level& level, const Dataset<T, Matrix>& data, const detail::AdmmTerms& terms,
              const AdmmOptions& options, const std::vector<Setting>& settings) {
  const Stopwatch clock;
  const Level leaf = level.local();
  const Rows<T, Matrix>& rows = data.records(level);
  admm::Targets targets{level, rows, rows.size(), data.schema().class_numbers, terms};
  const admm::ScaleOptions scaling{options.intercept, options.intercept && !terms.intercept_penalty,
                                   std::is_same_v<Matrix, SparseMatrixView<T>>, terms.classifies};
  admm::Scales scales = [&] {
    const ColumnMoments own = own_moments(leaf, rows, targets);
    const Extent squared = detail::squared_columns(data.columns(), options.l1 + options.l2 > 0, 1);
    const Index is_in_doubt = rows.size() > 0 && detail::first_underflow(own, squared) < squared.end() ? 1 : 0;
    if (std::ranges::max(all_gather(level, is_in_doubt)) != 0)
      detail::require_squares(column_moments(level, rows), data.columns(), squared);
    return agree_on_scales(level, own, targets.share(), data.columns(), scaling);
  }();
  if (terms.classifies && targets.has_one_class()) fail("all rows with a weight are of one class");
  Checkpoint checkpoint =
      detail::open_checkpoint(level, data.records(level), detail::numbered_classes(data), options.checkpoint, settings);
  if (terms.hinge_penalty) {
    const AdmmOptions rest = detail::after_seconds(clock.seconds(), options);
    const admm::HingeProblem hinge{
        level, rows, data.holding(), data.rows(), targets, scales, *terms.hinge_penalty, terms.intercept_penalty, rest};
    if (suits_interior_point(hinge, checkpoint)) return fit_by_interior_point(hinge, checkpoint);
  }
  const admm::Support support{leaf, rows, scales};
  const admm::Products products{leaf, support.rows};
  admm::ShardSolver solver{products, targets, support.columns, scales, terms.has_kinks};
  admm::RowsLoss shard{products, targets, solver, terms};
  const admm::Problem problem{level, shard, terms, scaling, support.columns, targets.share()};
  const AdmmOptions rest = detail::after_seconds(clock.seconds(), options);
  return admm::Consensus{level, solver, problem, scales, terms, rest}.run(data.holding(), checkpoint);
}

LinearModel scores_of(const AdmmModel& model) { return {model.columns(), model.coefficients, {model.intercept}}; }

}  // namespace

template <class T, class Matrix>
AdmmFit detail::fit_admm(const Level& level, const Dataset<T, Matrix>& data, const AdmmTerms& terms,
                         const AdmmOptions& options) {
  return level.guard([&, options = with_limits(options)] {
    const Meter meter{level};
    if (data.rows() == 0 || data.columns() == 0) fail("there is no data to fit");
    check(options);
    check_targets(data.outputs(), data.schema(), terms.classifies);
    const std::vector<Setting> settings{{"job", terms.name},
                                        {"loss", options.loss},
                                        {"l1", options.l1},
                                        {"l2", options.l2},
                                        {"intercept", options.intercept},
                                        {"absolute_tolerance", options.absolute_tolerance},
                                        Setting{"intercept_scaling", options.intercept_scaling}.if_absent(HUGE_VAL)};
    std::vector<Setting> of_this_run = settings;  // a resumed run may differ in what is added
    of_this_run.insert(of_this_run.end(), {{"rho", options.rho}, {"adapts_rho", options.adapts_rho}});
    check_agreement(level, of_this_run);
    require_memory(level, data.records(level), options.loss == AdmmLoss::squared);
    AdmmFit fit = solve(level, data, terms, options, settings);
    fit.model.loss = options.loss;
    fit.model.schema = data.schema();
    meter.cover(fit.report);
    return fit;
  });
}

template <class T, class Matrix>
AdmmFit fit_admm(const Level& level, const Dataset<T, Matrix>& data, const AdmmOptions& options) {
  detail::AdmmTerms terms = terms_on(level, options.loss, {options.l1, options.l2});
  const double scaling = options.intercept_scaling;
  const ElasticNet on_intercept{options.l1 / scaling, options.l2 / (scaling * scaling)};
  if (options.intercept && on_intercept.l1 + on_intercept.l2 > 0) terms.intercept_penalty = on_intercept;
  return detail::fit_admm(level, data, terms, options);
}

template <class T, class Matrix>
std::vector<double> predict(const Level& level, const AdmmModel& model, const Dataset<T, Matrix>& data) {
  return predict(level, scores_of(model), data);
}

template <class T, class Matrix>
std::vector<double> probabilities(const Level& level, const AdmmModel& model, const Dataset<T, Matrix>& data) {
  level.together([&] {
    if (model.loss != AdmmLoss::logistic) fail("only a model of the logistic loss has probabilities");
  });
  return probabilities(level, LogisticModel{model.columns(), model.coefficients, {model.intercept}}, data);
}

template <class T, class Matrix>
AdmmScore detail::score_admm(const Level& level, const AdmmModel& model, const Dataset<T, Matrix>& data,
                             const AdmmTerms& terms) {
  return level.guard([&] {
    check_count(data.columns(), model.columns(), "feature columns");
    check_targets(data.outputs(), data.schema(), terms.classifies);
    Buffer<double> scores{level, data.local_rows(), Allocation::uninitialised};
    linear::write_predictions(level, data.records(level), scores_of(model), scores.data());
    admm::Targets targets{level, data.records(level), data.local_rows(), data.schema().class_numbers, terms};
    own_moments(level.local(), data.records(level), targets);
    Buffer<double> last_slopes{level, terms.has_kinks ? data.local_rows() : 0};
    const LossSums sums =
        admm::over_ranks(level, targets.loss_at({.scores = scores.view(), .last_slopes = last_slopes.data()}));
    return AdmmScore{sums.value, terms.classifies ? sums.accuracy() : 0};
  });
}

template <class T, class Matrix>
AdmmScore score(const Level& level, const AdmmModel& model, const Dataset<T, Matrix>& data) {
  return detail::score_admm(level, model, data, terms_on(level, model.loss, {}));
}

#define METAMR_ADMM(Data)                                                                                       \
  template AdmmFit detail::fit_admm(const Level&, const Data&, const detail::AdmmTerms&, const AdmmOptions&);   \
  template AdmmFit fit_admm(const Level&, const Data&, const AdmmOptions&);                                     \
  template std::vector<double> predict(const Level&, const AdmmModel&, const Data&);                            \
  template std::vector<double> probabilities(const Level&, const AdmmModel&, const Data&);                      \
  template AdmmScore detail::score_admm(const Level&, const AdmmModel&, const Data&, const detail::AdmmTerms&); \
  template AdmmScore score(const Level&, const AdmmModel&, const Data&)

METAMR_ADMM(Dataset<float>);
METAMR_ADMM(Dataset<double>);
METAMR_ADMM(SparseDataset<float>);
METAMR_ADMM(SparseDataset<double>);

}  // namespace metamr
