#include "metamr/jobs/fuzzy_c_means.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "jobs/soft/problem.hpp"
#include "jobs/upload.hpp"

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

/// The clusters as they are before a loop, which decide whether all can sum their offsets from one origin.
class Resolution {
 public:
  Resolution(const soft::Problem& problem, double fuzziness, const MatrixBuffer<double>& centers)
      : centers_(centers.to_vector()) {
    soft::FuzzyTotals totals = soft::apply_fuzzy(problem.level, problem.points, {fuzziness, true}, centers);
    spreads_ = std::move(totals.spreads);
    has_empty_cell_ = totals.has_empty_cell;
    const double widest = std::ranges::max(spreads_);
    std::ranges::replace(spreads_, 0.0, widest);
  }

  bool has_empty_cell() const { return has_empty_cell_; }

  /// Sums about it keep nine digits of each cluster's spread.
  bool suits_doubles(const std::vector<double>& origin) const {
    return resolves(origin, [](auto center, auto point) { return square(center - point) * 0x1p-44; });
  }

  bool suits_floats(const std::vector<double>& origin) const {
    const auto [least, most] = std::ranges::minmax(spreads_);
    return least >= 1e-12 && most <= 1e15 &&
           resolves(origin, [](auto center, auto point) { return soft::float_reach(center, point); });
  }

 private:
  bool resolves(const std::vector<double>& origin, const auto& reach_of) const {
    const MatrixView<const double> centers{centers_.data(), std::ssize(spreads_), std::ssize(origin)};
    for (Index j = 0; j < centers.rows(); ++j) {
      const auto reach = reach_of(centers[j], View<const double>{origin.data(), centers.columns()});
      double sum = 0;
      for (Index c = 0; c < reach.size(); ++c) sum += reach[c];
      if (!(sum < spreads_[j])) return false;
    }
    return true;
  }

  std::vector<double> centers_;
  std::vector<double> spreads_;
  bool has_empty_cell_ = false;
};

/// With a high fuzziness the objective has a local minimum beside each row, and seeds are rows. With any, centres that
/// start in one place never part, and one that is far from all rows may never move. k-means mends all three.
/// Returns the seeds' clusters if they were measured, and stay.
std::optional<Resolution> mend_seeds(const soft::Problem& problem, double fuzziness, MatrixBuffer<double>& centers) {
  if (fuzziness <= 2 && problem.has_time()) {
    Resolution seeded{problem, fuzziness, centers};
    if (!seeded.has_empty_cell() && problem.has_time()) return seeded;
  }
  if (!problem.has_time()) return {};
  centers.storage().assign(
      soft::partition_from(problem.level, problem.points, centers.to_vector(), soft::k_means_rounds).centers);
  return {};
}

/// A large fit measures the spreads only once it has met the tolerance, and starts in floats if it can.
Report run_loops(const soft::Problem& problem, double fuzziness, soft::FuzzyState& state,
                 std::optional<Resolution> measured, soft::Stages stages) {
  const Index k = state.centers.rows();
  const Index d = state.centers.columns();
  const auto clusters = [&]() -> const Resolution& {
    return measured ? *measured : measured.emplace(problem, fuzziness, state.centers);
  };
  const auto run = [&](soft::FuzzyRounds rounds, const MatrixBuffer<double>& origins) {
    return stages.run(problem.level, [&](const LoopOptions& loop) {
      return soft::iterate_fuzzy(problem.level, problem.points, fuzziness, rounds, origins, state, loop,
                                 stages.checkpoint());
    });
  };

  // Beyond these limits the rows' weights would leave the range of floats, or magnify their rounding.
  const bool has_mild_powers = fuzziness >= 1.05 && fuzziness * std::log10(static_cast<double>(k)) <= 12;
  const std::vector<double> rounded = problem.float_origin();
  const auto suits_floats = [&] { return has_mild_powers && clusters().suits_floats(rounded); };
  const bool starts_in_floats = !rounded.empty() && stages.is_next("in_floats", suits_floats);
  if (starts_in_floats && !run(soft::FuzzyRounds::in_floats, soft::upload_rows(problem.level, rounded, d))) {
    return stages.report();
  }
  const auto suits_mean = [&] { return clusters().suits_doubles(problem.moments.mean); };
  MatrixBuffer<double> origins = soft::upload_rows(problem.level, problem.moments.mean, d);
  // Doubles reach so much farther than floats that only the loop which can converge needs to measure again.
  if (problem.is_large() && stages.is_next("unmeasured", [&] { return starts_in_floats || suits_mean(); })) {
    if (!run(soft::FuzzyRounds::unmeasured, origins)) return stages.report();
    measured.reset();
  }
  if (stages.checkpoint().resumes() ? stages.checkpoint().holds("origins") : !suits_mean()) {
    origins = soft::upload_rows(problem.level, state.centers.to_vector(), d);
    stages.checkpoint().keep("origins", origins);
  }
  run(soft::FuzzyRounds::measured, origins);
  return stages.report();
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

template <class T>
soft::Prediction apply(const Level& level, const FuzzyModel& model, const Dataset<T>& data, soft::Wanted wanted) {
  return level.guard([&] {
    check_fuzziness(model.fuzziness);
    kmeans::check_centers(model.centers, model.columns);
    const soft::Points points{data.records(level)};
    const double doubles = 5 * static_cast<double>(model.centers.size());
    return soft::apply(level, points, model.columns, model.k(), doubles, wanted, [&](soft::Outputs out) {
      const MatrixBuffer<double> centers{level, model.k(), model.columns, model.centers};
      return soft::apply_fuzzy(level, points, {model.fuzziness, false, out}, centers).objective;
    });
  });
}

}  // namespace

template <class T>
FuzzyFit fit_fuzzy(const Level& level, const Dataset<T>& data, const FuzzyOptions& options) {
  return level.guard([&] {
    check_fuzziness(options.fuzziness);
    check_for_underflow(options);
    soft::Problem problem{
        level, data, detail::with_limits(options), {{"job", "fcm"}, {"fuzziness", options.fuzziness}}};
    const Index columns = data.columns();
    const double copies = 9 + 2 * problem.state_copies() + problem.table_copies();
    detail::require_bytes(level, copies * static_cast<double>(options.k * columns) * sizeof(double),
                          "the centres' tables", "lower k");
    const auto last_pass = [&](const Level& leaf, const soft::Points& few, const MatrixBuffer<double>& centers) {
      const Stopwatch clock;
      soft::apply_fuzzy(leaf, few, {options.fuzziness, true}, centers);
      return clock.seconds();
    };
    return problem.best_fit(
        kmeans::Best::least, problem.loop, last_pass, [&](Index restart, detail::StartPhase& phase) {
          const bool resumes = problem.checkpoint.resumes();
          soft::FuzzyState state{resumes ? MatrixBuffer<double>{level, options.k, columns} : problem.draw(restart),
                                 upload(level, std::vector{0.0})};
          std::optional<Resolution> measured =
              resumes ? std::nullopt : mend_seeds(problem, options.fuzziness, state.centers);
          const LoopOptions loop = phase.end();
          FuzzyFit fit;
          if (phase.cut_by() == StopReason::none) {
            fit.report =
                run_loops(problem, options.fuzziness, state, std::move(measured), {loop, problem.checkpoint, restart});
          } else {  // a loop of no rounds, which needs no pass to choose its origins
            fit.report = soft::iterate_fuzzy(level, problem.points, options.fuzziness, soft::FuzzyRounds::measured,
                                             soft::upload_rows(level, problem.moments.mean, columns), state, loop,
                                             problem.checkpoint);
          }
          const bool is_scored = phase.scores(options.checkpoint, fit.report);
          const soft::FuzzyTotals totals =
              is_scored ? soft::apply_fuzzy(level, problem.points, {options.fuzziness, true}, state.centers)
                        : soft::FuzzyTotals{};
          fit.model = {columns, options.fuzziness, state.centers.to_vector(), kmeans::features_of(data.schema())};
          if (!is_scored) return fit;
          fit.report.objective = fit.objective = totals.objective;
          fit.distinct_centers = count_distinct(fit.model, totals.spreads);
          fit.rows_lie_on_centers = std::ranges::max(totals.spreads) == 0;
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
    check_fuzziness(model.fuzziness);
    TensorFile file = kmeans::store_centers(fuzzy_model_kind, model.centers, model.columns, model.schema);
    file.tensors["fuzziness"] = Tensor::of(std::vector{model.fuzziness}, {1});
    return file;
  });
}

FuzzyModel load_fuzzy_model(const Level& level, const std::filesystem::path& path) {
  return detail::load_model(level, path, fuzzy_model_kind, "fuzzy c-means model", [](const TensorFile& file) {
    KMeansModel stored = kmeans::stored_centers(file);
    const std::vector<double> fuzziness = detail::tensor_in(file, "fuzziness", 1).values<double>();
    check_fuzziness(fuzziness.size() == 1 ? fuzziness[0] : NAN);
    return FuzzyModel{stored.columns, fuzziness[0], std::move(stored.centers), std::move(stored.schema)};
  });
}

template FuzzyFit fit_fuzzy(const Level&, const Dataset<float>&, const FuzzyOptions&);
template FuzzyFit fit_fuzzy(const Level&, const Dataset<double>&, const FuzzyOptions&);
template std::vector<std::int32_t> predict(const Level&, const FuzzyModel&, const Dataset<float>&);
template std::vector<std::int32_t> predict(const Level&, const FuzzyModel&, const Dataset<double>&);
template std::vector<double> memberships(const Level&, const FuzzyModel&, const Dataset<float>&);
template std::vector<double> memberships(const Level&, const FuzzyModel&, const Dataset<double>&);
template FuzzyScore score(const Level&, const FuzzyModel&, const Dataset<float>&);
template FuzzyScore score(const Level&, const FuzzyModel&, const Dataset<double>&);

}  // namespace metamr
