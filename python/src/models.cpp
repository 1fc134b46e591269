#include <filesystem>

#include "metamr/cpu/cpu.hpp"
#include "metamr/data/tensor_file.hpp"
#include "metamr/jobs/admm.hpp"
#include "metamr/jobs/cnn_model.hpp"
#include "metamr/jobs/fuzzy_c_means.hpp"
#include "metamr/jobs/gaussian_mixture.hpp"
#include "metamr/jobs/logistic_regression.hpp"
#include "metamr/jobs/nmf.hpp"
#include "metamr/jobs/pca.hpp"
#include "table.hpp"

namespace metamr::python {
namespace {

using Numbers = std::vector<double>;
using Path = std::filesystem::path;

/// A method that makes a job's call `(level, model, data)` on a table.
#define METAMR_ON_TABLE(call)                                                                            \
  [](const auto& model, const Table& table) {                                                            \
    return table.apply([&](const Level& level, const auto& data) -> decltype(call(level, model, data)) { \
      return call(level, model, data);                                                                   \
    });                                                                                                  \
  }

constexpr auto predictions = METAMR_ON_TABLE(predict);
constexpr auto class_shares = METAMR_ON_TABLE(probabilities);
constexpr auto cluster_shares = METAMR_ON_TABLE(memberships);
constexpr auto scores = METAMR_ON_TABLE(score);
constexpr auto r2 = [](const auto& model, const Table& table) { return scores(model, table).r2; };
constexpr auto inertia = [](const auto& model, const Table& table) { return scores(model, table).inertia; };
constexpr auto objective = [](const auto& model, const Table& table) { return scores(model, table).objective; };

/// The class of a model, which each process saves and loads by itself.
template <class Model>
class ModelClass : public nb::class_<Model> {
 public:
  ModelClass(nb::module_& module, const char* name, const char* kind, Model (*load)(const Level&, const Path&))
      : nb::class_<Model>(module, name) {
    this->attr("kind") = kind;
    this->def_ro("schema", &Model::schema);
    this->def(
        "save", [](const Model& model, const Path& path) { save(Cpu{}, model, path); }, WithoutGil{});
    this->def_static(
        "load", [load](const Path& path) { return load(Cpu{}, path); }, WithoutGil{});
  }

  template <class Call>
  ModelClass& on_table(const char* name, Call call) {
    this->def(
        name, [call](const Model& model, const Table& table) { return call(model, table); }, WithoutGil{});
    return *this;
  }
};

void bind_linear_models(nb::module_& module) {
  ModelClass<LinearModel>(module, "LinearModel", linear_model_kind, load_linear_model)
      .on_table("predict", predictions)
      .on_table("score", r2)
      .def(nb::init<Index, Numbers, Numbers, Schema>())
      .def_ro("coefficients", &LinearModel::coefficients)
      .def_ro("intercept", &LinearModel::intercept);
  ModelClass<LogisticModel>(module, "LogisticModel", logistic_model_kind, load_logistic_model)
      .on_table("predict", predictions)
      .on_table("probabilities", class_shares)
      .def(nb::init<Index, Numbers, Numbers, Schema>())
      .def_ro("coefficients", &LogisticModel::coefficients)
      .def_ro("intercept", &LogisticModel::intercept);
  nb::enum_<AdmmLoss>(module, "Loss")
      .value("squared", AdmmLoss::squared)
      .value("logistic", AdmmLoss::logistic)
      .value("hinge", AdmmLoss::hinge)
      .value("squared_hinge", AdmmLoss::squared_hinge)
      .value("custom_regression", AdmmLoss::custom_regression)
      .value("custom_classifier", AdmmLoss::custom_classifier);
  ModelClass<AdmmModel>(module, "AdmmModel", admm_model_kind, load_admm_model)
      .def(nb::init<AdmmLoss, Numbers, double, Schema>())
      .def_ro("loss", &AdmmModel::loss)
      .def_ro("coefficients", &AdmmModel::coefficients)
      .def_prop_ro("intercept", [](const AdmmModel& model) { return Numbers{model.intercept}; });
}

void bind_clusterings(nb::module_& module) {
  ModelClass<KMeansModel>(module, "KMeansModel", kmeans_model_kind, load_kmeans_model)
      .on_table("predict", predictions)
      .on_table("score", inertia)
      .def(nb::init<Index, Numbers, Schema>())
      .def_ro("columns", &KMeansModel::columns)
      .def_ro("centers", &KMeansModel::centers);
  ModelClass<FuzzyModel>(module, "FuzzyModel", fuzzy_model_kind, load_fuzzy_model)
      .on_table("predict", predictions)
      .on_table("probabilities", cluster_shares)
      .on_table("score", objective)
      .def(nb::init<Index, double, Numbers, Schema>())
      .def_ro("columns", &FuzzyModel::columns)
      .def_ro("fuzziness", &FuzzyModel::fuzziness)
      .def_ro("centers", &FuzzyModel::centers);
  nb::enum_<Covariance>(module, "Covariance").value("diag", Covariance::diagonal).value("full", Covariance::full);
  ModelClass<MixtureModel>(module, "MixtureModel", mixture_model_kind, load_mixture_model)
      .on_table("predict", predictions)
      .on_table("probabilities", cluster_shares)
      .on_table("score", objective)
      .def(nb::init<Index, Covariance, Numbers, Numbers, Numbers, Schema>())
      .def_ro("columns", &MixtureModel::columns)
      .def_ro("covariance", &MixtureModel::covariance)
      .def_ro("weights", &MixtureModel::weights)
      .def_ro("centers", &MixtureModel::centers)
      .def_ro("covariances", &MixtureModel::covariances);
}

void bind_factorisations(nb::module_& module) {
  ModelClass<PcaModel>(module, "PcaModel", pca_model_kind, load_pca_model)
      .on_table("predict", predictions)
      .def(nb::init<Index, Numbers, Numbers, Numbers, double, double, Schema>())
      .def_ro("columns", &PcaModel::columns)
      .def_ro("components", &PcaModel::components)
      .def_ro("variances", &PcaModel::variances)
      .def_ro("mean", &PcaModel::mean)
      .def_ro("total_variance", &PcaModel::total_variance)
      .def_ro("weight", &PcaModel::weight);
  ModelClass<NmfModel>(module, "NmfModel", nmf_model_kind, load_nmf_model)
      .on_table("predict", predictions)
      .def(nb::init<Index, Numbers, double, double, Schema>())
      .def_ro("columns", &NmfModel::columns)
      .def_ro("components", &NmfModel::components)
      .def_ro("l1", &NmfModel::l1)
      .def_ro("l2", &NmfModel::l2);
}

void bind_network(nb::module_& module) {
  using Sides = std::tuple<Index, Index, Index>;
  module.attr("default_layers") = default_layers;
  ModelClass<CnnModel>(module, "CnnModel", cnn_model_kind, load_cnn_model)
      .on_table("predict", predictions)
      .on_table("probabilities", class_shares)
      .def("__init__",
           [](CnnModel* self, const Sides& sides, std::string_view layers, Index classes, const Numbers& parameters,
              double shift, double scale, const Schema& schema) {
             const Network network{std::make_from_tuple<ImageShape>(sides), parse_layers(layers), classes};
             new (self) CnnModel{network, parameters, shift, scale, schema};
           })
      .def_prop_ro("image_shape",
                   [](const CnnModel& model) {
                     const ImageShape image = model.network.input();
                     return Sides{image.height, image.width, image.channels};
                   })
      .def_prop_ro("layers", [](const CnnModel& model) { return to_string(model.network.layers()); })
      .def_prop_ro("classes", [](const CnnModel& model) { return model.network.classes(); })
      .def_ro("parameters", &CnnModel::parameters)
      .def_ro("shift", &CnnModel::shift)
      .def_ro("scale", &CnnModel::scale);
}

}  // namespace

void bind_models(nb::module_& module) {
  bind_linear_models(module);
  bind_clusterings(module);
  bind_factorisations(module);
  bind_network(module);
  module.def(
      "kind_of", [](const Path& path) { return load_tensors(Cpu{}, path).kind; }, WithoutGil{});
}

}  // namespace metamr::python
