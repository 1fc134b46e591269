#include <utility>

#include "jobs/dispatch.hpp"
#include "jobs/kmeans/stages.hpp"
#include "jobs/model_support.hpp"
#include "metamr/data/schema_file.hpp"
#include "metamr/jobs/kmeans_model.hpp"

namespace metamr {
namespace {

/// Collective. A fit of no rounds.
template <class T>
KMeansFit label_rows(const Level& level, const KMeansModel& model, const Dataset<T>& data) {
  return detail::dispatch(level, [&](const auto& on) {
    kmeans::check_centers(model.centers, model.columns);
    detail::check_count(data.columns(), model.columns, "feature columns");
    const Rows<T> rows = data.records(on).without_targets();
    kmeans::survey_weights(on, rows, data.rows());
    kmeans::check_room(on, 0, model.columns, {.k = model.k()});
    Checkpoint none;
    return kmeans::run_lloyd(on, rows, Buffer<double>{on, model.centers}, {.rounds = 0}, false, none);
  });
}

}  // namespace

template <class T>
std::vector<std::int32_t> predict(const Level& level, const KMeansModel& model, const Dataset<T>& data) {
  return level.together([&] { return label_rows(level, model, data).labels.to_vector(); });
}

template <class T>
KMeansScore score(const Level& level, const KMeansModel& model, const Dataset<T>& data) {
  KMeansFit fit = label_rows(level, model, data);
  return {fit.inertia, std::move(fit.sizes)};
}

void save(const Level& level, const KMeansModel& model, const std::filesystem::path& path) {
  detail::save_model(level, path, [&] {
    kmeans::check_centers(model.centers, model.columns);
    check_schema(model.schema, model.columns, 0);
    TensorFile file{.kind = kmeans_model_kind};
    store_schema(model.schema, file);
    file.tensors["centers"] = Tensor::of(model.centers, {model.k(), model.columns});
    return file;
  });
}

KMeansModel load_kmeans_model(const Level& level, const std::filesystem::path& path) {
  return detail::load_model(level, path, kmeans_model_kind, "k-means model", [](const TensorFile& file) {
    const Tensor& centers = detail::tensor_in(file, "centers", 2);
    KMeansModel model{.columns = centers.shape[1], .centers = centers.values<double>(), .schema = stored_schema(file)};
    kmeans::check_centers(model.centers, model.columns);
    check_schema(model.schema, model.columns, 0);
    return model;
  });
}

template std::vector<std::int32_t> predict(const Level&, const KMeansModel&, const Dataset<float>&);
template std::vector<std::int32_t> predict(const Level&, const KMeansModel&, const Dataset<double>&);
template KMeansScore score(const Level&, const KMeansModel&, const Dataset<float>&);
template KMeansScore score(const Level&, const KMeansModel&, const Dataset<double>&);

}  // namespace metamr
