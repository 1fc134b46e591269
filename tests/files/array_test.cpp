#include <algorithm>
#include <cstdint>
#include <limits>
#include <numeric>

#include "files/files.hpp"

namespace test {
namespace {

using namespace metamr;
using namespace std::string_literals;

Dtype dtype_of(const std::string& content) { return natural_dtype(cluster(), shared_file("input", content)); }

/// `extreme` tells this type from its neighbours.
template <class Stored>
void check_type(const std::string& type, double extreme) {
  INFO(type);
  for (const Whole& table : {loaded(npy("<" + type, "(2, 3)", stored<Stored>({1, 2, 3, extreme, 5, 6}))),
                             loaded(npy(">" + type, "(2, 3)", stored<Stored>({1, extreme, 2, 5, 3, 6}, true), true))}) {
    CHECK(table.x == Numbers{1, 2, extreme, 5});
    CHECK(table.y == Numbers{3, 6});
  }
}

TEST_CASE(".npy is read in every numeric type, byte order and element order") {
  check_type<double>("f8", 0.1);
  check_type<float>("f4", -0.375);
  check_type<std::int8_t>("i1", -128);
  check_type<std::int16_t>("i2", -32768);
  check_type<std::int32_t>("i4", -0x1p31);
  check_type<std::int64_t>("i8", -0x1p63);
  check_type<std::uint8_t>("u1", 255);
  check_type<std::uint16_t>("u2", 65535);
  check_type<std::uint32_t>("u4", 0x1p31);
  check_type<std::uint64_t>("u8", 0x1p63);
  CHECK(loaded(npy("|b1", "(1, 3)", "\1\0\1"s)).x == Numbers{1, 0});
  CHECK(loaded(npy("<f2", "(1, 4)", stored<std::uint16_t>({0xc100, 0x0001, 0x7bff, 0}))).x ==
        Numbers{-2.5, 0x1p-24, 65504});
}

TEST_CASE("a version 2 header, in other words and order, is read") {
  const std::string header = R"({"shape":(1L,2L),"fortran_order":False,"descr":"<f4"})";
  const std::string start = "\x93NUMPY\x02\0"s + stored<std::uint32_t>({static_cast<double>(header.size())});
  CHECK(loaded(start + header + stored<float>({7, 8})).y == Numbers{8});
}

TEST_CASE("further dimensions are flattened alike in both element orders") {
  const Numbers flat{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  const Numbers first_index_fastest{0, 6, 3, 9, 1, 7, 4, 10, 2, 8, 5, 11};
  CHECK(loaded(npy("<f4", "(2, 2, 3)", stored<float>(flat)), {.has_targets = false}).x == flat);
  CHECK(loaded(npy("<f4", "(2, 2, 3)", stored<float>(first_index_fastest), true), {.has_targets = false}).x == flat);
}

TEST_CASE("a large array is read whole, gzipped or not") {
  constexpr Index rows = 30'001;
  constexpr Index columns = 13;
  Numbers by_rows(rows * columns);
  std::iota(by_rows.begin(), by_rows.end(), 0);
  Numbers by_columns(by_rows.size());
  for (Index i = 0; i < rows * columns; ++i) by_columns[i % columns * rows + i / columns] = by_rows[i];
  for (const bool fortran : {false, true}) {
    const std::string file = npy("<f8", "(30001, 13)", stored<double>(fortran ? by_columns : by_rows), fortran);
    CHECK((loaded<float>(file, {.has_targets = false}).x == by_rows));
    CHECK((loaded<float>(gzipped(file), {.has_targets = false}).x == by_rows));
  }
}

TEST_CASE("IDX images are flattened, keep their values, and take labels from a second file") {
  const Numbers pixels{0, 255, 128, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  const std::string images = idx(0x08, {3, 2, 2}, stored<std::uint8_t>(pixels));
  const std::string labels = shared_file("labels", gzipped(idx(0x08, {3}, "\x09\x02\x09")));
  const Whole table = loaded<float>(gzipped(images), {.labels = labels, .one_hot = true});
  CHECK(table.columns == 4);
  CHECK(table.x == pixels);
  CHECK(table.schema.classes == Names{"2", "9"});
  CHECK(table.y == Numbers{0, 1, 1, 0, 0, 1});
  CHECK_THAT(refusal(images), contains("holds images and no target; name a file of labels"));

  CHECK(loaded(idx(0x09, {1, 2}, stored<std::int8_t>({-3, 1}))).x == Numbers{-3});
  CHECK(loaded(idx(0x0b, {1, 2}, stored<std::int16_t>({-300, 1}, true))).x == Numbers{-300});
  CHECK(loaded(idx(0x0c, {1, 2}, stored<std::int32_t>({-70000, 1}, true))).x == Numbers{-70000});
  CHECK(loaded(idx(0x0d, {1, 2}, stored<float>({0.5, 1}, true))).x == Numbers{0.5});
  CHECK(loaded(idx(0x0e, {1, 2}, stored<double>({0.1, 1}, true))).x == Numbers{0.1});
}

TEST_CASE("the natural type is the file's own for floats, f32 for bytes and f64 otherwise") {
  CHECK(dtype_of(npy("<f4", "(1,)", stored<float>({1}))) == Dtype::f32);
  CHECK(dtype_of(gzipped(idx(0x08, {1}, "x"))) == Dtype::f32);
  CHECK(dtype_of(npy("<f8", "(1,)", stored<double>({1}))) == Dtype::f64);
  CHECK(dtype_of(npy("<i4", "(1,)", stored<std::int32_t>({1}))) == Dtype::f64);
  CHECK(dtype_of("1,2\n") == Dtype::f64);
}

TEST_CASE("a bad value in an array is named with its row and column") {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const std::string data = stored<double>({1, 2, 3, nan, 5, nan, 7, 1e300});
  CHECK_THAT(refusal(npy("<f8", "(4, 2)", data)), contains("input, row 2, column 2: NaN is not a finite number"));
  CHECK_THAT(refusal(npy("<f8", "(4, 2)", data, true)), contains("input, row 2, column 2: NaN"));
  CHECK_THAT(refusal<float>(npy("<f8", "(1, 2)", stored<double>({1e300, 0}))),
             contains("row 1, column 1: 1e+300 is too large for f32"));
  CHECK(loaded(npy("<f8", "(1, 3)", stored<double>({nan, 1, 2})), {.ignore = {0}}).x == Numbers{1});
}

TEST_CASE("an array that is not what its header says is refused") {
  const std::string six = stored<float>({1, 2, 3, 4, 5, 6});
  CHECK_THAT(refusal(npy("<f4", "(4, 2)", six)),
             contains("cut off: its header declares 4 rows, but it has the bytes for 3"));
  CHECK_THAT(refusal(gzipped(npy("<f4", "(9000000000000000000, 2)", six))), contains("cut off"));
  CHECK_THAT(refusal(idx(0x08, {60000, 28, 28}, six)), contains("cut off"));
  CHECK_THAT(refusal(npy("<f4", "(2, 2)", six)), contains("8 bytes follow the 2 rows"));
  CHECK_THAT(refusal(npy("<f4", "(3, 2)", six).substr(0, 30)), contains("cut off within its header"));
  CHECK_THAT(refusal(npy("<f4", "(1, 4294967296, 4294967296)", six)), contains("a row has more than"));
  CHECK_THAT(refusal(npy("<f4", "(-3, 2)", six)), contains("header is damaged"));
  CHECK_THAT(refusal(npy("<f4", "(0, 2)", "")), contains("no rows"));
  CHECK_THAT(refusal(npy("<f4", "()", six)), contains("a single value"));
  CHECK_THAT(refusal(npy("<c8", "(3, 1)", six)), contains("elements of type '<c8' cannot be read"));
  CHECK_THAT(refusal(npy("|O", "(3, 1)", six)), contains("save labels .astype(str)"));
}

}  // namespace
}  // namespace test
