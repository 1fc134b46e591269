#include "metamr/jobs/fuzzy_c_means.hpp"

#include <algorithm>

#include "jobs/model_support.hpp"
#include "jobs/soft/frame.hpp"
#include "metamr/data/schema_file.hpp"

namespace metamr {
namespace {

void check_fuzziness(double fuzziness) {
  if (!std::isfinite(fuzziness) || fuzziness <= 1) detail::fail("the fuzziness must be finite and above 1");
}

/// A row between all centres weighs k to the power of minus the fuzziness, which must leave room for the data's scale.
void check_for_underflow(const FuzzyOptions& options) {
  constexpr double most_digits = 200;
  const double digits = std::log10(static_cast<double>(options.k));
  if (options.fuzziness * digits <= most_digits) return;
  detail::fail("with ", options.k, " clusters the fuzziness may be at most ", std::floor(most_digits / digits),
               ": beyond that the rows' weights underflow");
}

/// With a high fuzziness the objective has a local minimum beside each row, and seeds are rows. With any, centres that
/// start in one place never part, and one that is far from all rows may never move. k-means mends all three.
template <Space S, class T>
std::vector<double> first_centers(const soft::Problem<S, T>& problem, double fuzziness, Index restart) {
  const std::vector<double> seeds = problem.seeds(restart);
  return fuzziness > 2 || problem.cells_of(seeds).has_empty_cell ? problem.k_means_from(seeds).centers : seeds;
}

/// Centres coincide if they are within a fiftieth of their rows' distance from them.
Index count_distinct(const FuzzyModel& model, const std::vector<double>& spreads) {
  const MatrixView<const double> centers{model.centers.data(), model.k(), model.columns};
  const auto coincide = [&](Index a, Index b) {
    const auto [narrow, wide] = std::minmax(spreads[a], spreads[b]);
    const double reach = 4e-4 * (narrow > 0 ? narrow : wide);
    double distance = 0;
    for (Index c = 0; c < model.columns && distance <= reach; ++c)
      distance += std::pow(centers[a][c] - centers[b][c], 2);
    return distance <= reach;
  };
  std::vector<Index> distinct;
  for (Index j = 0; j < model.k(); ++j) {
    if (std::ranges::none_of(distinct, [&](Index earlier) { return coincide(earlier, j); })) distinct.push_back(j);
  }
  return std::ssize(distinct);
}

void check(const FuzzyModel& model) {
  check_fuzziness(model.fuzziness);
  kmeans::check_centers(model.centers, model.columns);
}

template <class T>
soft::Applied apply(const Level& level, const FuzzyModel& model, const Dataset<T>& data, soft::Wanted wanted) {
  level.guard([&] { check(model); });
  const auto pass = [&]<Space S>(const LevelIn<S>& on, const Rows<T>& rows, soft::Outputs out) {
    return soft::Stages<S, T>::apply_fuzzy(on, rows, model.fuzziness, Buffer<double>{on, model.centers}, out).objective;
  };
  return soft::apply(level, data, model.columns, model.k(), 3 * static_cast<double>(model.centers.size()), wanted,
                     pass);
}

}  // namespace

template <class T>
FuzzyFit fit_fuzzy(const Level& level, const Dataset<T>& data, const FuzzyOptions& options) {
  return detail::dispatch(level, [&, options = detail::with_limits(options)]<Space S>(const LevelIn<S>& on) {
    check_fuzziness(options.fuzziness);
    check_for_underflow(options);
    soft::Problem<S, T> problem{on, data, options, {{"job", "fcm"}, {"fuzziness", options.fuzziness}}};
    const Index cells = options.k * data.columns();
    const double copies = 7 + 2 * problem.state_copies() + problem.table_copies();
    kmeans::require_own_doubles(level, copies * static_cast<double>(cells), "the centres' tables", "lower k");
    return problem.best_fit(kmeans::Best::least, [&](Index restart, const soft::Course& course) {
      std::vector<double> centers =
          course.checkpoint.resumes() ? std::vector<double>(cells) : first_centers(problem, options.fuzziness, restart);
      Buffer<double> origins{on, centers};
      course.checkpoint.keep("origins", origins);
      centers.push_back(0);
      Buffer<double> numbers{on, centers};
      FuzzyFit fit{.report =
                       soft::Stages<S, T>::fit_fuzzy(on, problem.rows, options.fuzziness, origins, numbers, course)};
      centers = numbers.to_vector();
      centers.pop_back();
      origins.assign(centers);
      const soft::FuzzySurvey survey =
          soft::Stages<S, T>::apply_fuzzy(on, problem.rows, options.fuzziness, origins, {});
      fit.model = {data.columns(), options.fuzziness, std::move(centers), kmeans::features_of(data.schema())};
      fit.report.objective = fit.objective = survey.objective;
      fit.distinct_centers = count_distinct(fit.model, survey.spreads);
      fit.rows_lie_on_centers = std::ranges::max(survey.spreads) == 0;
      return fit;
    });
  });
}

template <class T>
std::vector<std::int32_t> predict(const Level& level, const FuzzyModel& model, const Dataset<T>& data) {
  return apply(level, model, data, soft::Wanted::labels).labels;
}

template <class T>
std::vector<double> memberships(const Level& level, const FuzzyModel& model, const Dataset<T>& data) {
  return apply(level, model, data, soft::Wanted::shares).shares;
}

template <class T>
FuzzyScore score(const Level& level, const FuzzyModel& model, const Dataset<T>& data) {
  return {apply(level, model, data, soft::Wanted::objective).sum};
}

void save(const Level& level, const FuzzyModel& model, const std::filesystem::path& path) {
  detail::save_model(level, path, [&] {
    check(model);
    check_schema(model.schema, model.columns, 0);
    TensorFile file{.kind = fuzzy_model_kind};
    store_schema(model.schema, file);
    file.tensors["centers"] = Tensor::of(model.centers, {model.k(), model.columns});
    file.tensors["fuzziness"] = Tensor::of(std::vector{model.fuzziness}, {1});
    return file;
  });
}

FuzzyModel load_fuzzy_model(const Level& level, const std::filesystem::path& path) {
  return detail::load_model(level, path, fuzzy_model_kind, "fuzzy c-means model", [](const TensorFile& file) {
    const Tensor& centers = detail::tensor_in(file, "centers", 2);
    const std::vector<double> fuzziness = detail::tensor_in(file, "fuzziness", 1).values<double>();
    FuzzyModel model{centers.shape[1], fuzziness.size() == 1 ? fuzziness[0] : NAN, centers.values<double>(),
                     stored_schema(file)};
    check(model);
    check_schema(model.schema, model.columns, 0);
    return model;
  });
}

#define METAMR_FUZZY(T)                                                                           \
  template FuzzyFit fit_fuzzy(const Level&, const Dataset<T>&, const FuzzyOptions&);              \
  template std::vector<std::int32_t> predict(const Level&, const FuzzyModel&, const Dataset<T>&); \
  template std::vector<double> memberships(const Level&, const FuzzyModel&, const Dataset<T>&);   \
  template FuzzyScore score(const Level&, const FuzzyModel&, const Dataset<T>&)

METAMR_FUZZY(float);
METAMR_FUZZY(double);

}  // namespace metamr
