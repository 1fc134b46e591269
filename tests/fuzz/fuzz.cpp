// The libFuzzer harnesses. The program's name chooses the parser, so that all share one build.
// Any input must give a result that holds together, or an Error.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <map>
#include <string>

#include "metamr/cpu/cpu.hpp"
#include "metamr/data/load.hpp"
#include "metamr/data/schema_file.hpp"
#include "metamr/jobs/network.hpp"

namespace {

using namespace metamr;

constexpr Index memory_bytes = Index{64} << 20;

const Level& level() {
  static const Level cpu = Cpu{{.threads = 1}};
  return cpu;
}

void expect(bool holds, const char* what) {
  if (holds) return;
  std::cerr << "not so: " << what << '\n';
  std::abort();
}

/// The path of a file in memory, which the next call overwrites.
std::string file_of(std::string_view content) {
  static const int descriptor = memfd_create("input", 0);
  expect(ftruncate(descriptor, 0) == 0 && pwrite(descriptor, content.data(), content.size(), 0) == std::ssize(content),
         "the input is written");
  return "/proc/self/fd/" + std::to_string(descriptor);
}

/// The first byte of an input chooses among the options.
LoadOptions options_of(std::string_view& input) {
  const unsigned bits = input.empty() ? 0 : static_cast<unsigned char>(input[0]);
  input.remove_prefix(std::min<std::size_t>(input.size(), 1));
  LoadOptions options{.has_targets = (bits & 3U) != 1, .one_hot = (bits & 3U) == 2, .host_memory = memory_bytes};
  if ((bits & 3U) == 3) options.like = Schema{.features = {"a", "b"}, .targets = {"y"}, .classes = {}};
  if ((bits & 12U) == 4) options.ignore = {0};
  if ((bits & 12U) == 8) options.text.skip_lines = 1;
  if ((bits & 12U) == 12) options.text.decimal = ',';
  if ((bits & 16U) != 0) options.map = FileMapping::always;
  options.class_numbers = options.one_hot && (bits & 128U) != 0;
  if (options.like && (bits & 128U) != 0) options.like = Schema{.roles = {unused_role, feature_role, feature_role, 0}};
  options.on_notice = [](const std::string& notice) { expect(!notice.empty(), "a notice says something"); };
  return options;
}

/// Loads the file as dense and as sparse rows, which must agree.
void check_load(std::string_view content, LoadOptions options) {
  const std::string path = file_of(content);
  RowIds ids;
  const auto dense = load<float>(level(), path, options, &ids);
  expect(dense.rows() > 0 && dense.columns() > 0, "there are rows and columns");
  expect(ids.empty() || std::ssize(ids) == dense.rows(), "each row has an id");
  options.map = FileMapping::automatic;
  const auto sparse = load_sparse<float>(level(), path, options);
  expect(sparse.rows() == dense.rows() && sparse.columns() == dense.columns(), "both forms have one shape");
  for (Index i = 0; i < dense.rows(); ++i) {
    const View<const float> row = dense.records(level()).x[i];
    const SparseRow<float> stored = sparse.records(level()).x[i];
    for (Index k = 0; k < stored.stored(); ++k) {
      expect(std::isfinite(stored.values[k]), "values are finite");
      expect(stored.indices[k] > (k > 0 ? stored.indices[k - 1] : -1) && stored.indices[k] < row.size(),
             "indices ascend within the width");
      expect(row[stored.indices[k]] == stored.values[k], "both forms have the same values");
    }
  }
}

void fuzz_text(std::string_view input, TextFormat format) {
  const bool detects = !input.empty() && (static_cast<unsigned char>(input[0]) & 32U) != 0;
  LoadOptions options = options_of(input);
  options.text.format = detects ? TextFormat::detect : format;
  check_load(input, options);
}

void fuzz_array(std::string_view input, const std::string& magic) {
  const LoadOptions options = options_of(input);
  check_load(magic + std::string{input}, options);
}

void fuzz_model(std::string_view input) {
  // Hardly any changed file passes the checksum, so the input is also tried as each list of a schema.
  for (const char* key : {"features", "roles", "libsvm"}) {
    try {
      check_schema(stored_schema({.kind = "", .metadata = {{key, std::string{input}}}}), 2, 1);
    } catch (const Error&) {
    }
  }
  const TensorFile file = load_tensors(level(), file_of(input));
  for (const auto& [name, tensor] : file.tensors)
    expect(tensor.bytes.size() <= input.size(), "tensors lie within the file");
  stored_schema(file);
}

void fuzz_layers(std::string_view input) {
  const std::vector<Layer> layers = parse_layers(input);
  const std::string text = to_string(layers);
  try {
    expect(to_string(parse_layers(text)) == text, "the layers' text reads back");
  } catch (const Error& error) {
    expect(false, error.what());
  }
  expect(Network{{28, 28, 1}, layers, 10}.parameters() >= 0, "parameters can be counted");
}

const std::map<std::string, std::function<void(std::string_view)>> harnesses{
    {"delimited", [](std::string_view input) { fuzz_text(input, TextFormat::delimited); }},
    {"libsvm", [](std::string_view input) { fuzz_text(input, TextFormat::libsvm); }},
    {"records", [](std::string_view input) { fuzz_text(input, TextFormat::records); }},
    {"npy", [](std::string_view input) { fuzz_array(input, "\x93NUMPY"); }},
    {"idx", [](std::string_view input) { fuzz_array(input, std::string(2, '\0')); }},
    {"model", fuzz_model},
    {"layers", fuzz_layers},
};

std::function<void(std::string_view)> harness;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** arguments) {
  const std::string_view program = (*arguments)[0];
  const auto found = harnesses.find(std::string{program.substr(program.rfind('_') + 1)});
  expect(found != harnesses.end(), "the program is called fuzz_ and a parser's name");
  harness = found->second;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    harness({reinterpret_cast<const char*>(data), size});
  } catch (const Error& error) {
    // Both passes over a file must see the same rows.
    expect(!std::string_view{error.what()}.ends_with("wait until it has been written"), error.what());
  }
  return 0;
}
