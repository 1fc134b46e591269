#include <algorithm>
#include <cmath>
#include <string>

#include "jobs/cnn/passes.hpp"
#include "jobs/cnn/training.hpp"
#include "jobs/model_support.hpp"
#include "metamr/data/schema_file.hpp"

namespace metamr {
namespace {

using detail::fail;

void check_model(const CnnModel& model) {
  if (std::ssize(model.parameters) != model.network.parameters()) {
    fail("the layers take ", model.network.parameters(), " parameters, not ", model.parameters.size());
  }
  if (!detail::all_finite(model.parameters) || !detail::all_finite({model.shift, model.scale})) {
    fail("a parameter is not finite");
  }
  check_schema(model.schema, model.network.input().size(), model.network.classes());
}

/// For an evaluation, and for results that take `row_bytes` of host memory for each row.
template <class T>
void require_room(const Level& level, const CnnModel& model, const Dataset<T>& data, Index row_bytes) {
  const bool on_host = level.space() == Space::host;
  double bytes = static_cast<double>(data.local_rows()) * static_cast<double>(row_bytes) +
                 static_cast<double>(model.parameters.size() * sizeof(T) * (on_host ? 2 : 1));
  if (const Index workers = std::min<Index>(data.local_rows(), level.threads()); on_host && workers > 0) {
    const Index rows = std::min(divide_up(data.local_rows(), workers), cnn::evaluated_rows);
    bytes += static_cast<double>(workers) * cnn::CpuPasses<T>::bytes_of(cnn::plan_of(model.network), rows, false);
  }
  detail::require_bytes(level, bytes, "the network's predictions and working memory",
                        "take fewer rows at a time, or use fewer threads or ranks on a node");
}

template <class T>
CnnScore apply_model(const Level& level, const CnnModel& model, const Rows<T>& rows,
                     const cnn::Predictions<T>& predictions) {
  check_model(model);
  detail::check_count(rows.x.columns(), model.network.input().size(), "feature columns");
  cnn::require_passes(level);
  return cnn::evaluate(level, model, rows, predictions);
}

/// Calls `visit(name, shape, run of the parameters)` for each tensor of a file.
template <class Visit>
void for_each_tensor(const Network& network, const Visit& visit) {
  for (std::size_t i = 0; i < network.layers().size(); ++i) {
    const Extent run = network.parameters(i);
    if (run.count == 0) continue;
    const Convolution layer = network.convolution(i);
    std::vector<Index> shape{layer.filters, layer.window.size.down, layer.window.size.across, layer.input.channels};
    if (network.layers()[i].kind == LayerKind::dense) shape = {layer.filters, layer.input.channels};
    visit(detail::text(i, ".weight"), shape, Extent{run.first, layer.weights()});
    visit(detail::text(i, ".bias"), std::vector{layer.filters}, Extent{run.end() - layer.filters, layer.filters});
  }
}

std::vector<double> values_of(const Tensor& tensor) {
  if (tensor.dtype != "F32") return tensor.values<double>();
  const std::vector<float> values = tensor.values<float>();
  return {values.begin(), values.end()};
}

CnnModel model_in(const TensorFile& file) {
  const auto shape = detail::tensor_in(file, "shape", 1).values<Index>();
  const auto scaling = detail::tensor_in(file, "scaling", 1).values<double>();
  if (shape.size() != 4 || scaling.size() != 2) fail("'shape' needs 4 values, and 'scaling' 2");
  if (!file.metadata.contains("layers")) fail("it names no layers");
  CnnModel model{.network = {{shape[0], shape[1], shape[2]}, parse_layers(file.metadata.at("layers")), shape[3]},
                 .shift = scaling[0],
                 .scale = scaling[1],
                 .schema = stored_schema(file)};
  for_each_tensor(model.network, [&](const std::string& name, const std::vector<Index>& sides, Extent /*run*/) {
    const Tensor& tensor = detail::tensor_in(file, name.c_str(), sides.size());
    if (tensor.shape != sides) fail("the shape of '", name, "' does not fit its layer");
    const std::vector<double> values = values_of(tensor);
    model.parameters.insert(model.parameters.end(), values.begin(), values.end());
  });
  check_model(model);
  return model;
}

}  // namespace

template <class T>
std::vector<double> probabilities(const Level& level, const CnnModel& model, const Dataset<T>& data) {
  return level.together([&] {
    require_room(level, model, data, model.network.classes() * Index{sizeof(T) + sizeof(double)});
    Buffer<T> shares{level, data.local_rows() * model.network.classes()};
    apply_model(level, model, data.records(level).without_targets(), cnn::Predictions<T>{shares.data()});
    if (level.space() == Space::host) return std::vector<double>(shares.data(), shares.data() + shares.size());
    const std::vector<T> values = shares.to_vector();
    return std::vector<double>(values.begin(), values.end());
  });
}

template <class T>
std::vector<std::int32_t> predict(const Level& level, const CnnModel& model, const Dataset<T>& data) {
  return level.together([&] {
    require_room(level, model, data, 2 * sizeof(std::int32_t));
    Buffer<std::int32_t> labels{level, data.local_rows()};
    apply_model(level, model, data.records(level).without_targets(), cnn::Predictions<T>{.labels = labels.data()});
    return labels.to_vector();
  });
}

template <class T>
CnnScore score(const Level& level, const CnnModel& model, const Dataset<T>& data) {
  return level.guard([&] {
    detail::check_count(data.outputs(), model.network.classes(), "target columns");
    require_room(level, model, data, 0);
    const CnnScore result = apply_model<T>(level, model, data.records(level), {});
    if (!std::isfinite(result.loss)) fail("the loss is not finite: the values are too large for this model");
    return result;
  });
}

void save(const Level& level, const CnnModel& model, const std::filesystem::path& path) {
  detail::save_model(level, path, [&] {
    check_model(model);
    const Network& network = model.network;
    const ImageShape input = network.input();
    TensorFile file{.kind = cnn_model_kind, .metadata = {{"layers", to_string(network.layers())}}};
    store_schema(model.schema, file);
    file.tensors["shape"] = Tensor::of<Index>({input.height, input.width, input.channels, network.classes()}, {4});
    file.tensors["scaling"] = Tensor::of<double>({model.shift, model.scale}, {2});
    const bool fits_f32 = std::ranges::all_of(model.parameters, [](double p) { return static_cast<float>(p) == p; });
    for_each_tensor(network, [&](const std::string& name, const std::vector<Index>& sides, Extent run) {
      const auto first = model.parameters.begin() + run.first;
      file.tensors[name] = fits_f32 ? Tensor::of(std::vector<float>(first, first + run.count), sides)
                                    : Tensor::of(std::vector<double>(first, first + run.count), sides);
    });
    return file;
  });
}

CnnModel load_cnn_model(const Level& level, const std::filesystem::path& path) {
  return detail::load_model(level, path, cnn_model_kind, "network model", model_in);
}

#define METAMR_CNN_MODEL(T)                                                                     \
  template std::vector<double> probabilities(const Level&, const CnnModel&, const Dataset<T>&); \
  template std::vector<std::int32_t> predict(const Level&, const CnnModel&, const Dataset<T>&); \
  template CnnScore score(const Level&, const CnnModel&, const Dataset<T>&)

METAMR_CNN_MODEL(float);
METAMR_CNN_MODEL(double);

}  // namespace metamr
