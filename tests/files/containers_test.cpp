// Files that NumPy, h5py, pyarrow and safetensors wrote: see tests/data/formats/make.py.

#include <cmath>
#include <filesystem>

#include "files/files.hpp"

namespace test {
namespace {

using namespace metamr;

constexpr int written_rows = 23;

std::string written(const std::string& name) { return METAMR_SOURCE_DIR "/tests/data/formats/" + name; }

/// `cells(a, b)` gives a row.
Numbers each_written_row(const std::function<Numbers(double, double)>& cells) {
  Numbers all;
  for (int i = 0; i < written_rows; ++i) {
    for (const double cell : cells(i, i / 2.0 - 3)) all.push_back(cell);
  }
  return all;
}

const Numbers written_x = each_written_row([](double a, double b) { return Numbers{a, b}; });
const Numbers written_y = each_written_row([](double a, double b) { return Numbers{1 + 2 * a - 4 * b * b}; });
const Numbers written_pets = each_written_row([](double a, double /*b*/) { return Numbers{std::fmod(a, 3)}; });
const LoadOptions only_features{.has_targets = false};

Whole whole_written(const std::string& name, const LoadOptions& options = only_features) {
  return whole_of(load<double>(cluster(), written(name), options));
}

std::string why_not(const std::string& name, const LoadOptions& options = only_features) {
  return cause_of([&] { load<double>(cluster(), written(name), options); });
}

std::string notices_of(const std::string& name) {
  std::string all;
  whole_written(name, {.has_targets = false, .on_notice = [&](const std::string& text) { all += text; }});
  return all;
}

void check_pets(const Whole& table) {
  CHECK(table.x == written_x);
  CHECK(table.y == written_pets);
  CHECK(table.schema.classes == Names{"cat", "dog", "émeu"});
}

/// The file with one bit changed, this far behind the first of these bytes.
std::string with_flaw(const std::string& name, const std::string& bytes, std::size_t distance = 0) {
  std::string content = content_of(written(name));
  const std::size_t at = content.find(bytes);
  REQUIRE(at != std::string::npos);
  content.at(at + distance) ^= 1;
  return content;
}

std::string cut_off(const std::string& name) {
  const std::string content = content_of(written(name));
  return content.substr(0, content.size() - 30);
}

/// Without its plug-in, a format must be refused with the name of its option.
bool is_built(bool has_plugin, const std::string& name, const char* option) {
  if (!has_plugin) CHECK_THAT(why_not(name), contains("its reader is missing") && contains(option));
  return has_plugin;
}

TEST_CASE("arrays of an .npz file are read by name, stored or compressed") {
  if (!is_built(METAMR_READS_NPZ, "zip64.npz", "METAMR_WITH_NPZ")) return;
  for (const std::string file : {"stored.npz", "compressed.npz"}) {
    const Whole table = whole_written(file + ":x", {.labels = written(file + ":y")});
    CHECK(table.x == written_x);
    CHECK(table.y == written_y);
    check_pets(whole_written(file + ":by_columns", {.labels = written(file + ":pets"), .class_numbers = true}));
    CHECK(natural_dtype(cluster(), written(file + ":x")) == Dtype::f32);
    CHECK(whole_of(load_sparse<double>(cluster(), written(file + ":x"), only_features)).x == written_x);
  }
  CHECK(whole_written("zip64.npz").x == written_x);
  const Files several{written("zip64.npz"), written("compressed.npz:x"), written("zip64.npz")};
  CHECK(load<double>(cluster(), several).rows() == 3 * written_rows);

  CHECK_THAT(why_not("stored.npz"), contains("several arrays; write FILE:NAME with one of 'x', 'by_columns', 'y'"));
  CHECK_THAT(why_not("stored.npz:z"), contains("stored.npz: there is no array 'z'"));
  CHECK_THAT(why_not("stored.npz:pets"), contains("stored.npz:pets, row 1, column 1: it holds text"));
  CHECK_THAT(why_not("sparse.npz"), contains("a sparse matrix of SciPy"));
  CHECK_THAT(why_not("other.zip"), contains("a zip archive without arrays"));
  CHECK_THAT(refusal(cut_off("zip64.npz").substr(0, 400)), contains("damaged, cut off"));
  CHECK_THAT(refusal(gzipped(content_of(written("zip64.npz")))), contains("unpack it"));
  const std::string flawed = with_flaw("zip64.npz", stored<double>({21, 7.5}));
  CHECK_THAT(refusal(flawed), contains("input:arr_0: the data is damaged, as its checksum does not match"));
  const Files one_flawed{written("zip64.npz"), shared_file("flawed", flawed)};
  CHECK_THAT(cause_of([&] { load<double>(cluster(), one_flawed); }), contains("flawed:arr_0: the data is damaged"));
}

TEST_CASE("data sets of an HDF5 file are read by name, and their fields are columns") {
  if (!is_built(METAMR_READS_HDF5, "chunks.h5", "METAMR_WITH_HDF5")) return;
  const Whole table = whole_written("arrays.h5:x", {.labels = written("arrays.h5:/train/y")});
  CHECK(table.x == written_x);
  CHECK(table.y == written_y);
  CHECK(whole_written("arrays.h5:halves").x == written_x);
  CHECK(whole_written("arrays.h5:images").x.back() == 4 * written_rows - 1);
  CHECK(natural_dtype(cluster(), written("arrays.h5:images")) == Dtype::f32);
  check_pets(whole_written("chunks.h5", {.labels = written("arrays.h5:pets"), .class_numbers = true}));
  const Whole records =
      whole_written("arrays.h5:records", {.targets = {"pet"}, .ignore = {"odd", "pair", "y"}, .class_numbers = true});
  check_pets(records);
  CHECK(records.schema.features == Names{"a", "b"});
  CHECK(whole_written("arrays.h5:records", {.targets = {"odd"}, .ignore = {"pet", "pair"}, .one_hot = true})
            .schema.classes == Names{"False", "True"});

  CHECK_THAT(why_not("arrays.h5"), contains("several arrays") && contains("'train/y'"));
  CHECK_THAT(why_not("arrays.h5:train"), contains("there is no array 'train'"));
  CHECK_THAT(why_not("arrays.h5:one"), contains("arrays.h5:one: the array is a single value"));
  CHECK_THAT(why_not("arrays.h5:records"), contains("arrays.h5:records, column 2 ('pet'): it holds text"));
  CHECK_THAT(why_not("arrays.h5:records", {.ignore = {"pet"}}), contains("column 5 ('pair'): it holds lists"));
  CHECK_THAT(why_not("arrays.h5:lzf"), contains("the filter lzf"));
  CHECK_THAT(refusal(cut_off("chunks.h5")), contains("input: this is an HDF5 file, but it is damaged, cut off"));
  std::string flawed = content_of(written("chunks.h5"));
  flawed[flawed.size() - 10] ^= 1;
  CHECK_THAT(refusal(flawed), contains("input:x, row 21: the data from here on is damaged"));
}

TEST_CASE("HDF5 rows that are not there do not pass for zeros") {
  if (!is_built(METAMR_READS_HDF5, "chunks.h5", "METAMR_WITH_HDF5")) return;
  CHECK(notices_of("chunks.h5").empty());
  CHECK(notices_of("unfinished.h5:linked").empty());
  CHECK(whole_written("unfinished.h5:linked").x == written_x);
  CHECK(whole_written("behind_text.h5").x == written_x);
  for (const std::string name : {"orphan", "nested"})
    CHECK_THAT(why_not("unfinished.h5:" + name), contains(name + ": its source absent.h5:x is missing"));
  for (const std::string name : {"x", "blank", "of_blank", "gap"})
    CHECK_THAT(notices_of("unfinished.h5:" + name), contains(name + ": some values were never written"));
  CHECK_THAT(why_not("unfinished.h5:packed"), contains("packed by a scale_factor"));
  CHECK_THAT(why_not("unfinished.h5:masked"), contains("row 2, column 2: -2.5 marks a missing value"));
  CHECK_THAT(why_not("unfinished.h5:pet/codes"), contains("row 1, column 1: -1 marks a missing value"));
}

TEST_CASE("a data frame's index in Parquet is no data, whatever its name and whichever parts store it") {
  if (!is_built(METAMR_READS_PARQUET, "table.parquet", "METAMR_WITH_PARQUET")) return;
  for (const char* name : {"named_index.parquet", "frames"}) {
    const Whole table = whole_written(name, {});
    CHECK(table.x == written_x);
    CHECK(table.y == written_y);
    const Whole bare = loaded("1,2,3\n", {.like = whole_written(name, {.ignore = {"a"}}).schema});
    CHECK(bare.x == Numbers{2});
    CHECK(bare.y == Numbers{3});
  }
  CHECK_THAT(notices_of("named_index.parquet"), contains("('id') is taken for row numbers"));
  CHECK(whole_written("named_index.parquet", {.targets = {"id"}}).y.back() == 22 * 22);
}

TEST_CASE("spans of time in Parquet are refused, and f32 labels are spelled as in CSV") {
  if (!is_built(METAMR_READS_PARQUET, "table.parquet", "METAMR_WITH_PARQUET")) return;
  CHECK_THAT(why_not("spans.parquet"), contains("('wait'): it holds durations"));
  CHECK_THAT(why_not("spans.parquet", {.ignore = {"wait"}}), contains("('month'): it holds durations or periods"));
  CHECK(whole_written("spans.parquet", {.ignore = {"wait", "month"}, .class_numbers = true}).schema.classes ==
        Names{"0.1", "0.2"});
}

TEST_CASE("a Parquet file, or a folder of them, is read as a table with a header is") {
  if (!is_built(METAMR_READS_PARQUET, "table.parquet", "METAMR_WITH_PARQUET")) return;
  for (const char* name : {"table.parquet", "parts"}) {
    const Whole table = whole_written(name, {.ignore = {"pet"}});
    CHECK(table.x == written_x);
    CHECK(table.y == written_y);
    CHECK(table.schema.features == Names{"a", "b"});
    check_pets(whole_written(name, {.targets = {"pet"}, .ignore = {"y"}, .class_numbers = true}));
    CHECK_THAT(why_not(name), contains(".parquet, column 2 ('pet'): it holds text"));
  }
  Names notices;
  check_pets(whole_written("pandas.parquet", {.class_numbers = true,
                                              .on_notice = [&](const std::string& text) { notices.push_back(text); }}));
  REQUIRE(notices.size() == 1);
  CHECK_THAT(notices[0], contains("'__index_level_0__') is taken for row numbers"));

  const auto only = [](const Names& columns) { return LoadOptions{.has_targets = false, .like = Schema{columns}}; };
  CHECK(whole_written("types.parquet", only({"odd", "decimal", "unsigned", "half"})).x ==
        each_written_row([](double a, double b) {
          return Numbers{std::fmod(a, 2), b, a + 4e9, b};
        }));
  const std::string types = content_of(written("types.parquet"));
  CHECK_THAT(refusal(types, only({"late_null", "null"})),
             contains("input, row 18, column 8 ('null'): the value is null"));
  CHECK_THAT(refusal(types, only({"list"})), contains("column 1 ('list'): it holds lists"));
  CHECK_THAT(refusal(types, only({"day"})), contains("column 6 ('day'): it holds dates"));
  CHECK_THAT(why_not("table.parquet:a"), contains("has columns, not arrays"));
  CHECK_THAT(refusal(cut_off("table.parquet")), contains("input: this is a Parquet file, but it is damaged, cut off"));
  CHECK_THAT(refusal(with_flaw("checksums.parquet", stored<double>({written_y[19], written_y[20]}))),
             contains("input, row 17, column 2 ('y'): the row group that starts here is damaged"));
}

TEST_CASE("a tensor of a safetensors file from elsewhere is a table") {
  CHECK(whole_written("several.safetensors:x").x == written_x);
  CHECK(whole_written("one.safetensors").x == Numbers{2, -2, 20, 7});
  CHECK_THAT(why_not("several.safetensors"), contains("one of 'centers', 'weights', 'x'"));
  CHECK_THAT(why_not("../fixtures/kmeans_model_v1.safetensors"), contains("such as a model; check the order"));
  CHECK_THAT(refusal(cut_off("one.safetensors")), contains("damaged"));
  const std::string header = R"({"t":{"dtype":"BF16","shape":[1,2],"data_offsets":[0,4]}})";
  const std::string start = stored<std::int64_t>({static_cast<double>(header.size())}) + header;
  CHECK(loaded(start + stored<std::uint16_t>({0x3fc0, 0xc100}), only_features).x == Numbers{1.5, -8});
  CHECK_THAT(refusal(start), contains("input:t: the file is cut off"));
}

TEST_CASE("a colon names an array only where the whole path names no file") {
  const std::string path = shared_file("12:30.csv", "1,2\n");
  CHECK(load<double>(cluster(), path).rows() == 1);
  CHECK(Files{path + ":x"}.parts() == std::vector<std::filesystem::path>{path});
  CHECK_THAT(cause_of([&] { load<double>(cluster(), path + ":x"); }), contains("have named arrays; drop :x"));
  CHECK(loaded("PAR1,PAR2\n1,2\n").schema.features == Names{"PAR1"});
}

}  // namespace
}  // namespace test
