#include "cli/given_centers.hpp"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/console.hpp"
#include "cli/existing_file.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/data/tensor_file.hpp"
#include "metamr/detail/files/excerpt.hpp"
#include "metamr/detail/files/name_match.hpp"
#include "metamr/jobs/device_choice.hpp"
#include "metamr/jobs/fuzzy_c_means.hpp"
#include "metamr/jobs/gaussian_mixture.hpp"
#include "metamr/jobs/kmeans_model.hpp"

namespace metamr::cli {
namespace {

/// Matched by name, as a file's columns are, if both have names.
template <class Model>
std::vector<double> centers_for(const Model& model, const Schema& schema, const std::string& path) {
  const std::vector<std::string>& names = model.schema.features;
  if (names.empty() || schema.features.empty() || names == schema.features) return model.centers;
  const auto refuse = [&](const std::string& name, auto... /*counts*/) {
    detail::fail("--init ", path, " has no single feature called '", name, "'");
  };
  const std::vector<Index> places = detail::match_names(schema.features, names, refuse);
  if (const auto lacking = std::ranges::find(places, -1); lacking != places.end())
    refuse(schema.features[lacking - places.begin()]);
  std::vector<double> centers;
  for (Index j = 0; j < model.k(); ++j) {
    for (const Index place : places) centers.push_back(model.centers[j * model.columns + place]);
  }
  return centers;
}

std::vector<double> centers_of_model(const Level& level, const std::string& path, const Schema& schema) {
  const std::string kind = load_tensors(level, path).kind;
  if (kind == kmeans_model_kind) return centers_for(load_kmeans_model(level, path), schema, path);
  if (kind == mixture_model_kind) return centers_for(load_mixture_model(level, path), schema, path);
  if (kind == fuzzy_model_kind) return centers_for(load_fuzzy_model(level, path), schema, path);
  detail::fail("--init ", path, " holds a ", detail::excerpt(kind), ", not a model of kmeans, gmm or fcm");
}

/// Collective. What to load for a safetensors file that metamr did not save: its tensor `centers`, or else its only
/// one. Empty for a model, or for a file whose fault `load_tensors` will name.
std::string foreign_tensor(const Level& level, const std::string& path) {
  enum class Holds : std::uint8_t { model, centers, others };
  Holds holds = Holds::model;
  if (level.rank() == 0) {
    constexpr std::size_t longest_header = 1U << 24U;
    ExistingFile file{path};
    std::size_t length = 0;
    file.read(sizeof length).copy(reinterpret_cast<char*>(&length), sizeof length);
    const auto header = nlohmann::json::parse(file.read(std::min(length, longest_header)), nullptr, false);
    const nlohmann::json::json_pointer checksum{"/__metadata__/checksum"};
    if (header.is_object() && !header.contains(checksum))
      holds = header.contains("centers") ? Holds::centers : Holds::others;
  }
  broadcast(level, holds);
  return holds == Holds::model ? "" : path + (holds == Holds::centers ? ":centers" : "");
}

/// No option says whether this file has a header, so where its first line could be one, the count of centres does.
Dataset<double> load_centers(const Level& host, const std::string& path, LoadOptions options, Index k) {
  try {
    return load<double>(host, path, options);
  } catch (const Error& error) {
    if (std::string_view{error.what()}.find("--no-header") == std::string_view::npos) throw;
  }
  options.header = HeaderLine::absent;
  Dataset<double> all_lines = load<double>(host, path, options);
  options.header = HeaderLine::present;
  return all_lines.rows() == k + 1 ? load<double>(host, path, options) : all_lines;
}

}  // namespace

std::vector<double> read_centers(const Level& level, const std::string& path, const TextOptions& text, Index k,
                                 const Schema& schema) {
  const std::string table = path.ends_with(".safetensors") ? foreign_tensor(level, path) : path;
  if (table.empty()) return centers_of_model(level, path, schema);
  return level.together([&] {
    if (std::error_code error; !std::filesystem::exists(Files{path}.parts().front(), error)) {
      detail::fail("--init ", path, " is none of parallel, random and first, and there is no such file");
    }
    const Level host = choose_leaf({.device = Device::cpu, .threads = level.threads()});
    const LoadOptions options{.has_targets = false,
                              .like = schema,
                              .text = {.decimal = text.decimal, .encoding = text.encoding},
                              .on_notice = [&](const std::string& message) { notice(level, message); }};
    const Dataset<double> file = load_centers(host, table, options, k);
    if (file.rows() != k) {
      detail::fail(path, " has ", counted(file.rows(), "row"), ", but -k is ", k, "; give one row for each centre");
    }
    std::vector<double> centers;
    for (Index j = 0; j < file.rows(); ++j) {
      const View<const double> center = file.records(host).x[j];
      centers.insert(centers.end(), center.begin(), center.end());
    }
    return centers;
  });
}

}  // namespace metamr::cli
