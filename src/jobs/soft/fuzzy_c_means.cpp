#include "metamr/jobs/fuzzy_c_means.hpp"

#include "jobs/model_support.hpp"
#include "jobs/soft/frame.hpp"
#include "metamr/data/schema_file.hpp"
#include "metamr/iterate/meter.hpp"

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

/// With a high fuzziness the objective has a local minimum beside each row, and seeded centres are rows.
bool would_stick_to_rows(const FuzzyOptions& options) {
  return options.fuzziness > 2 && (options.init == KMeansInit::parallel || options.init == KMeansInit::random);
}

template <class T>
std::vector<double> means_of_nearest_rows(const Level& level, const Dataset<T>& data, std::vector<double> centers) {
  const Index k = std::ssize(centers) / data.columns();
  const KMeansOptions one_round{
      .k = k, .init = KMeansInit::given, .centers = std::move(centers), .loop = {.rounds = 1}};
  return fit_kmeans(level, data, one_round).model.centers;
}

void check(const FuzzyModel& model) {
  check_fuzziness(model.fuzziness);
  kmeans::check_centers(model.centers, model.columns);
}

template <class T>
soft::Applied apply(const Level& level, const FuzzyModel& model, const Dataset<T>& data, soft::Wanted wanted) {
  level.guard([&] { check(model); });
  const auto pass = [&]<Space S>(const LevelIn<S>& on, const Rows<T>& rows, soft::Outputs out) {
    return soft::Stages<S, T>::apply_fuzzy(on, rows, model.fuzziness, Buffer<double>{on, model.centers}, out);
  };
  return soft::apply(level, data, model.columns, model.k(), wanted, pass);
}

}  // namespace

template <class T>
FuzzyFit fit_fuzzy(const Level& level, const Dataset<T>& data, const FuzzyOptions& options) {
  return detail::dispatch(level, [&, options = detail::with_limits(options)]<Space S>(const LevelIn<S>& on) {
    const Meter meter{level};
    check_fuzziness(options.fuzziness);
    check_for_underflow(options);
    soft::Start<S, T> start{on, data, options, {{"job", "fcm"}, {"fuzziness", options.fuzziness}}};
    const soft::Course course = start.course();
    if (would_stick_to_rows(options) && !course.checkpoint.resumes())
      start.centers = Buffer<double>{on, means_of_nearest_rows(level, data, start.centers.to_vector())};
    course.checkpoint.keep("origins", start.centers);
    std::vector<double> centers = start.centers.to_vector();
    centers.push_back(0);
    Buffer<double> numbers{on, centers};
    FuzzyFit fit{.report =
                     soft::Stages<S, T>::fit_fuzzy(on, start.rows, options.fuzziness, start.centers, numbers, course)};
    centers = numbers.to_vector();
    centers.pop_back();
    fit.model = {data.columns(), options.fuzziness, centers, kmeans::features_of(data.schema())};
    fit.report.objective = fit.objective =
        soft::Stages<S, T>::apply_fuzzy(on, start.rows, options.fuzziness, Buffer<double>{on, centers}, {});
    meter.cover(fit.report);
    return fit;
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
