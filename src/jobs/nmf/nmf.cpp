#include "metamr/jobs/nmf.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "jobs/kmeans/model.hpp"
#include "jobs/nmf/stages.hpp"
#include "jobs/restarts.hpp"
#include "metamr/core/random.hpp"

namespace metamr {
namespace {

/// Penalties on a mean over `count`, as penalties on the sum.
nmf::Penalty penalty_over(double count, double l1, double l2) {
  if (!(l1 >= 0 && l2 >= 0 && std::isfinite(l1 + l2))) detail::fail("a penalty must be finite and not negative");
  return {count * l1, count * l2};
}

void check_model(const NmfModel& model) {
  if (model.k() < 1 || std::ssize(model.components) % model.columns != 0) {
    detail::fail("the model's ", model.components.size(), " values are no components of ", model.columns, " features");
  }
  if (!detail::all_finite(model.components) || std::ranges::min(model.components) < 0) {
    detail::fail("a component has a value that is negative or not finite");
  }
  penalty_over(1, model.l1, model.l2);
}

/// Each factor is about the root of the data, and a pass multiplies the two in T.
template <class T>
void check_range(const nmf::Survey& data, double cells) {
  constexpr bool is_float = std::is_same_v<T, float>;
  constexpr double most = is_float ? 1e16 : 1e140;
  const double usual = std::sqrt(data.squares / cells);
  if (data.sum == 0 || (usual <= most && usual >= 1 / most)) return;
  detail::fail("the values are too ", usual > 1 ? "large" : "small", " for their type: multiply them by a constant",
               is_float ? ", or use f64" : "");
}

/// Collective. For W, a copy of it in double if that is kept, and `tables` of k × (columns + k).
template <class T, class Matrix>
void require_room(const Level& level, const Dataset<T, Matrix>& data, const nmf::Problem& problem, double tables) {
  const double cell = (level.space() == Space::host ? sizeof(T) : 0) + (problem.keeps_factors ? sizeof(T) + 8 : 0);
  const double width = static_cast<double>(problem.k) * (problem.data.has_weights ? 2 : 1);
  const double table = width * (static_cast<double>(data.columns()) + width) * sizeof(double);
  const double copies = tables + (level.space() == Space::host ? level.threads() : 0);
  detail::require_bytes(level, cell * static_cast<double>(data.local_rows() * problem.k) + copies * table,
                        "both factors", "lower k");
}

NmfScore score_of(const nmf::Problem& problem, const nmf::Factors& factors) {
  const double squares = problem.data.squares;
  return {std::sqrt(factors.squared_error), squares > 0 ? std::sqrt(factors.squared_error / squares) : 0};
}

template <class T, class Matrix>
std::pair<std::vector<double>, NmfScore> apply_components(const Level& level, const NmfModel& model,
                                                          const Dataset<T, Matrix>& data, bool keeps_factors) {
  return level.guard([&] {
    check_model(model);
    detail::check_count(data.columns(), model.columns, "feature columns");
    Rows<T, Matrix> rows = data.records(level).without_targets();
    if (keeps_factors) rows.weights = nullptr;
    const nmf::Problem problem{rows,
                               data.rows(),
                               nmf::survey(level, rows, data.schema()),
                               model.k(),
                               {penalty_over(static_cast<double>(model.columns), model.l1, model.l2), {}},
                               keeps_factors};
    require_room(level, data, problem, 8);
    nmf::Factors factors = nmf::solve_rows(level, problem, model.components);
    return std::pair{std::move(factors.w), score_of(problem, factors)};
  });
}

}  // namespace

template <class T, class Matrix>
NmfFit fit_nmf(const Level& level, const Dataset<T, Matrix>& data, const NmfOptions& options) {
  return level.guard([&, options = detail::with_limits(options)] {
    const Meter meter{level};
    if (data.rows() == 0 || data.columns() == 0) detail::fail("there are no rows, or no feature columns");
    if (options.k < 1 || options.k > data.rows()) {
      detail::fail("k must be from 1 to the count of rows, ", data.rows(), ", not ", options.k);
    }
    if (options.restarts < 1) detail::fail("there must be at least 1 start, not ", options.restarts);
    if (std::holds_alternative<Async>(options.loop.sync)) detail::fail("nmf runs under Bsp or Fsp, not Async");
    const double h_l1 = options.components_l1.value_or(options.l1);
    const double h_l2 = options.components_l2.value_or(options.l2);
    const std::vector<Setting> settings{
        {"job", "nmf"},          {"k", options.k},        {"l1", options.l1},     {"l2", options.l2},
        {"components_l1", h_l1}, {"components_l2", h_l2}, {"seed", options.seed}, {"restarts", options.restarts}};
    check_agreement(level, settings);

    const Rows<T, Matrix> rows = data.records(level).without_targets();
    const nmf::Survey sums = nmf::survey(level, rows, data.schema());
    if (sums.weight == 0) detail::fail("there are no rows with a weight above 0");
    const auto columns = static_cast<double>(data.columns());
    const double cells = sums.weight * columns;
    check_range<T>(sums, cells);
    const nmf::Penalties penalties{penalty_over(columns, options.l1, options.l2),
                                   penalty_over(sums.weight, h_l1, h_l2)};
    const nmf::Problem problem{rows, data.rows(), sums, options.k, penalties, options.keep_factors};
    require_room(level, data, problem, options.loop.in_blocks() || !options.loop.is_exact() ? 20 : 14);

    Checkpoint checkpoint = detail::open_checkpoint(level, rows, 0, options.checkpoint, settings);
    return detail::best_of_restarts(
        level, meter, checkpoint, options.loop, options.restarts, detail::Best::least,
        [&](Index restart, detail::StartPhase& phase) {
          nmf::Factors factors = nmf::factorise(level, problem, restart, random_bits(options.seed, restart),
                                                phase.end(), checkpoint, phase.wants_score(options.checkpoint));
          const auto [error, relative_error] = score_of(problem, factors);
          factors.report.objective = factors.loss() / cells;
          return NmfFit{
              {data.columns(), std::move(factors.h), options.l1, options.l2, kmeans::features_of(data.schema())},
              error,
              relative_error,
              factors.report.objective,
              std::move(factors.w),
              factors.report};
        });
  });
}

template <class T, class Matrix>
std::vector<double> predict(const Level& level, const NmfModel& model, const Dataset<T, Matrix>& data) {
  return apply_components(level, model, data, true).first;
}

template <class T, class Matrix>
NmfScore score(const Level& level, const NmfModel& model, const Dataset<T, Matrix>& data) {
  return apply_components(level, model, data, false).second;
}

void save(const Level& level, const NmfModel& model, const std::filesystem::path& path) {
  detail::save_model(level, path, [&] {
    check_model(model);
    check_schema(model.schema, model.columns, 0);
    TensorFile file{.kind = nmf_model_kind};
    store_schema(model.schema, file);
    file.tensors["components"] = Tensor::of(model.components, {model.k(), model.columns});
    file.tensors["l1"] = Tensor::of(std::vector{model.l1}, {1});
    file.tensors["l2"] = Tensor::of(std::vector{model.l2}, {1});
    return file;
  });
}

NmfModel load_nmf_model(const Level& level, const std::filesystem::path& path) {
  return detail::load_model(level, path, nmf_model_kind, "NMF model", [](const TensorFile& file) {
    const Tensor& components = detail::tensor_in(file, "components", 2);
    NmfModel model{components.shape[1], components.values<double>(), detail::number_in(file, "l1"),
                   detail::number_in(file, "l2"), stored_schema(file)};
    check_model(model);
    check_schema(model.schema, model.columns, 0);
    return model;
  });
}

#define METAMR_NMF_CALLS(Data)                                                      \
  template NmfFit fit_nmf(const Level&, const Data&, const NmfOptions&);            \
  template std::vector<double> predict(const Level&, const NmfModel&, const Data&); \
  template NmfScore score(const Level&, const NmfModel&, const Data&)

METAMR_NMF_CALLS(Dataset<float>);
METAMR_NMF_CALLS(Dataset<double>);
METAMR_NMF_CALLS(SparseDataset<float>);
METAMR_NMF_CALLS(SparseDataset<double>);

#undef METAMR_NMF_CALLS

}  // namespace metamr
