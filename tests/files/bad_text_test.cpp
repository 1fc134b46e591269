#include <utility>

#include "files/files.hpp"

namespace test {
namespace {

using namespace metamr;
using namespace std::string_literals;

using Refusals = std::vector<std::pair<std::string, std::string>>;

std::string repeated(const std::string& line, int count) {
  std::string lines;
  for (int i = 0; i < count; ++i) lines += line;
  return lines;
}

TEST_CASE("a bad line is named with its line, column and remedy") {
  for (const auto& [line, message] : Refusals{
           {"1,,3", "column 2 ('b'): the cell is empty; fill it in"},
           {"1,2,", "column 3 ('y'): the cell is empty"},
           {"1,1.5abc,3", "column 2 ('b'): '1.5abc' is not a number; write it like"},
           {"1,0x10,3", "column 2 ('b'): '0x10' is not a number"},
           {"1,+-2,3", "column 2 ('b'): '+-2' is not a number"},
           {"1,2 3,3", "column 2 ('b'): '2 3' is not a number"},
           {"1,\"2,500\",3", "column 2 ('b'): '2,500' is not a number"},
           {"1,2\0,3"s, "column 2 ('b'): '2\\x00' is not a number"},
           {"1,1e999,3", "column 2 ('b'): '1e999' is not a finite f64 number"},
           {"nan,2,3", "column 1 ('a'): NaN is not a finite number"},
           {"1,2,-inf", "column 3 ('y'): infinity is not a finite number"},
           {"NA,2,3", "column 1 ('a'): 'NA' marks a missing value"},
           {"1,2", "column 3 ('y'): the line has 2 cells, but line 1 has 3; complete or remove"},
           {"1,2,3,4", "column 4: the line has 4 cells, but line 1 has 3"},
           {"a,b,y", "column 1 ('a'): the header is repeated"},
           {"1,\"2,3", "column 2 ('b'): the quote does not close"},
           {"1,\"2\"x,3", "column 2 ('b'): 'x' follows the closing quote"},
       }) {
    const std::string text = "a,b,y\n\n" + repeated("1,2,3\n", 100) + line + "\n1,2,3\n";
    CHECK_THAT(refusal(text), contains("input, line 103, " + message));
  }
}

TEST_CASE("of several bad lines the first is reported, deep in a large file", "[cpu]") {
  const std::string good = repeated("1.25,2.5,3.75\n", 90'000);
  const std::string text = good + good + "1,2,first\n" + good + "second,2,3\n";
  CHECK_THAT(refusal(text), contains("input, line 180001, column 3: 'first' is not a number"));
  CHECK_THAT(refusal(gzipped(text)), contains("input, line 180001, column 3: 'first' is not a number"));
}

TEST_CASE("a bad first row is not mistaken for a header") {
  for (const std::string cell : {"1.5abc", "1e999", "abc", "nan", "NA", ""}) {
    CHECK_THAT(refusal("1," + cell + ",3\n4,5,6\n"), contains("input, line 1, column 2: "));
  }
  for (const std::string cell : {"1kg", "\u22121", "$1", "(1)", "<1", "-", ".", "#VALUE!"}) {
    CHECK_THAT(refusal((cell + ",").append(cell) + "\n3,4\n"),
               contains("line 1, column 1: '" + cell + "' is not a number"));
  }
  CHECK(loaded("\u52171,\u52172\n3,4\n").schema.features == Names{"\u52171"});
  CHECK_THAT(refusal("0,1,2\n0.5,1.5,7\n"), contains("line 1: this line counts the columns, so it may be a header"));
}

TEST_CASE("values that the options rule out are refused") {
  CHECK_THAT(refusal<float>("1,2\n3,1e39\n"),
             contains("line 2, column 2: 1e+39 is too large for f32; use --dtype f64"));
  CHECK_THAT(refusal("x,w,y\n1,1,2\n3,-0.5,4\n", {.weights = "w"}),
             contains("line 3, column 2 ('w'): the weight -0.5 is negative"));
  CHECK_THAT(refusal("x\n1\n\n2\n", {.has_targets = false}), contains("line 3, column 1 ('x'): the cell is empty"));
}

TEST_CASE("a file that is no table is refused for what it is") {
  for (const auto& [text, message] : Refusals{
           {"", "input: the file is empty"},
           {gzipped(""), "input: the file is empty"},
           {" \n\r\n", "input: the file is empty but for blank"},
           {"a,b\n", "input: the file has a header but no rows"},
           {"1\n2\n", "input: of its 1 column, none is left as a feature"},
           {",a,y\n0.5,1,2\n", "column 1: the header gives it no name"},
           {"PK\x03\x04...", "zip archive"},
           {"\x7f"
            "ELF\2\0"s,
            "not text, .npy, .npz, IDX"},
       }) {
    CHECK_THAT(refusal(text), contains(message));
  }
}

TEST_CASE("a gzip file that is cut off or damaged is refused") {
  const std::string packed = gzipped(repeated("1,2,3\n", 50'000));
  for (const std::size_t size : {std::size_t{5}, packed.size() / 2, packed.size() - 1}) {
    CHECK_THAT(refusal(packed.substr(0, size)), contains("input: the gzip data is cut off"));
  }
  std::string wrong_checksum = packed;
  ++wrong_checksum[packed.size() - 6];
  CHECK_THAT(refusal(wrong_checksum), contains("input: the gzip data is damaged"));
  CHECK_THAT(refusal(packed + "4,5,6\n"), contains("input: the gzip data is damaged"));
}

TEST_CASE("a path that is no file is refused") {
  const auto cause = [](const std::string& path) { return cause_of([&] { load<double>(cluster(), path); }); };
  CHECK_THAT(cause(shared_path("absent.csv")), contains("absent.csv: cannot open it: No such file"));
  CHECK_THAT(cause("/dev/null"), contains("this is a pipe or a device"));
}

TEST_CASE("a fault that one rank alone meets reaches all, with rank and cause") {
  const Level& level = cluster();
  const bool last = level.rank() == level.ranks() - 1;
  const std::string rank = "rank " + std::to_string(level.ranks() - 1) + ": ";
  const std::string good = shared_file("good.csv", repeated("1,2\n", 20));
  const std::string bad = shared_file("bad.csv", repeated("1,2\n", 19) + "1,x\n");

  CHECK_THROWS_WITH(load<double>(level, bad), contains(rank + bad + ", line 20, column 2"));
  CHECK_THROWS_WITH(load<double>(level, last ? good + ".absent" : good),
                    contains(rank + good + ".absent: cannot open"));
  if (level.ranks() > 1) {
    CHECK_THROWS_WITH(load<double>(level, last ? bad : good), contains(rank + bad + ": this rank's file differs"));
  }
  CHECK(load<double>(level, good).rows() == 20);
}

}  // namespace
}  // namespace test
