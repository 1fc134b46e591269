#include "iterate/checkpoint/file.hpp"

#include <filesystem>
#include <iomanip>
#include <map>

#include "metamr/data/output_file.hpp"

namespace metamr::detail {
namespace {

namespace fs = std::filesystem;
using Metadata = std::map<std::string, std::string>;

constexpr const char* kind = "checkpoint";
constexpr std::string_view setting_prefix = "setting/";

std::string key_of(const Setting& setting) { return text(setting_prefix, setting.name); }

Metadata metadata_of(const std::vector<Setting>& settings, const Fingerprint& data) {
  Metadata metadata{{"data/records", text(data.records)},
                    {"data/columns", text(data.columns)},
                    {"data/value_bytes", text(data.value_bytes)},
                    {"data/hash", text(std::hex, std::setw(16), std::setfill('0'), data.hash)}};
  for (const Setting& setting : settings) {
    if (!metadata.emplace(key_of(setting), setting.text).second) fail("two settings are named '", setting.name, "'");
  }
  return metadata;
}

std::string entry(const Metadata& metadata, const std::string& key) {
  const auto found = metadata.find(key);
  return found == metadata.end() ? "unset" : found->second;
}

void check_data(const std::string& path, const Metadata& saved, const Metadata& now) {
  const auto check = [&](const char* key, const char* unit) {
    if (entry(saved, key) == now.at(key)) return;
    refuse_to_resume(path, text("it was saved for other data, with ", entry(saved, key), unit, ", not ", now.at(key)));
  };
  check("data/records", " records");
  check("data/columns", " features");
  check("data/value_bytes", " bytes in a value");
  if (entry(saved, "data/hash") == now.at("data/hash")) return;
  refuse_to_resume(path, "it was saved for other data: the values, targets, weights or their order differ");
}

}  // namespace

void refuse_to_resume(const std::string& path, const std::string& reason) {
  fail("cannot resume from ", path, ": ", reason, "; repeat the run that saved it, or name another checkpoint");
}

void check_setting(const std::string& path, const std::string& name, const std::string& saved, const std::string& now) {
  if (saved == now) return;
  if (saved.starts_with('#') || now.starts_with('#')) refuse_to_resume(path, text("its '", name, "' differs"));
  refuse_to_resume(path, text("its '", name, "' is ", saved, ", not ", now));
}

TensorFile open_checkpoint(const Level& leaf, const CheckpointOptions& options, const std::vector<Setting>& settings,
                           const Fingerprint& data) {
  const std::string& path = options.path;
  TensorFile fresh{.kind = kind, .metadata = metadata_of(settings, data)};
  if (path.empty()) return fresh;
  OutputFile::check(path);
  if (!fs::exists(path)) return fresh;
  if (!fs::is_regular_file(path)) fail("cannot keep a checkpoint in ", path, ": it is not a regular file");
  if (!options.resume) {
    if (fs::is_empty(path)) return fresh;
    fail("the checkpoint ", path, " exists already; resume from it, remove it, or name another");
  }

  TensorFile saved = load_tensors(leaf, path, kind);
  for (const Setting& setting : settings) {
    const auto found = saved.metadata.emplace(key_of(setting), setting.text_if_absent).first;
    check_setting(path, setting.name, found->second, setting.text);
  }
  for (const auto& [key, value] : saved.metadata) {
    if (!key.starts_with(setting_prefix)) continue;
    check_setting(path, key.substr(setting_prefix.size()), value, entry(fresh.metadata, key));
  }
  check_data(path, saved.metadata, fresh.metadata);
  return saved;
}

void split_flat_state(const std::string& path, TensorFile& file, const std::string& name,
                      const std::vector<StatePart>& parts) {
  const auto flat = file.tensors.extract(name);
  if (flat.empty()) return;
  const std::string& bytes = flat.mapped().bytes;
  const Index cell_bytes = dtype_bytes(flat.mapped().dtype);
  Index next = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const CellType cell = parts[i].cell();
    const Index size = parts[i].bytes.size();
    const Index element_bytes = std::ssize(cell.value_bits);
    const bool is_packed = cell.dtype == "F32" && file.metadata.contains("setting/job");  // a shipped fit's trial point
    if (cell.dtype != flat.mapped().dtype && cell.kind != CellType::Kind::other && !is_packed) {
      refuse_to_resume(path, text("its 'state' holds ", flat.mapped().dtype, ", not ", cell.dtype));
    }
    if (next + size <= std::ssize(bytes)) {
      file.tensors[text(name, '.', i)] = {
          std::string{cell.dtype}, {size / dtype_bytes(cell.dtype)}, bytes.substr(next, size)};
    }
    next += size / element_bytes * round_up(element_bytes, cell_bytes);
  }
  if (next != std::ssize(bytes)) refuse_to_resume(path, text("its 'state' holds ", bytes.size(), " bytes, not ", next));
}

}  // namespace metamr::detail
