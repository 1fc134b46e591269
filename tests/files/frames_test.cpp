// Files as pandas, R and SciPy write them.

#include <utility>

#include "files/files.hpp"

namespace test {
namespace {

using namespace metamr;
using namespace std::string_literals;

/// Collective. The rows, and the notices of their load.
std::pair<Whole, Names> heard(const std::string& content, LoadOptions options = {}) {
  Names notices;
  options.on_notice = [&](const std::string& notice) { notices.push_back(notice); };
  Whole table = loaded(content, options);
  return {std::move(table), std::move(notices)};
}

const std::string indexed = ",a,y\n0,1,3\n1,5,11\n2,2,5\n";

TEST_CASE("row numbers are left out, with a notice", "[frames]") {
  for (const std::string& text : Names{
           indexed,
           "Unnamed: 0,a,y\n0,1,3\n1,5,11\n2,2,5\n",
           "\ta\ty\n17\t1\t3\n4\t5\t11\n9\t2\t5\n",
           ",a,y\n2024-01-01,1,3\n2024-01-02,5,11\n2024-01-03,2,5\n",
           "a,y,Unnamed: 0\n1,3,0\n5,11,1\n2,5,2\n",
           "...1,a,y\n1,1,3\n2,5,11\n3,2,5\n",
           "\"\",\"a\",\"y\"\n\"1\",1,3\n\"2\",5,11\n\"3\",2,5\n",
           "\"\";\"a\";\"y\"\n\"1\";1,0;3\n\"2\";5;11\n\"3\";2;5\n",
           "\"a\" \"y\"\n\"1\" 1 3\n\"2\" 5 11\n\"3\" 2 5\n",
           "\"a\" \"y\"\n\"Fiat 128\" 1 3\n\"Merc 230\" 5 11\n\"Valiant\" 2 5\n",
           "\"a\"\t\"y\"\n\"7\"\t1\t3\n\"2\"\t5\t11\n\"9\"\t2\t5\n",
           "a y\n1 1 3\n2 5 11\n3 2 5\n",
           "a,y\nann,1,3\nbob,5,11\ncy,2,5\n",
           "   a   y\n0  1   3\n1  5  11\n2  2   5\n",
       }) {
    INFO(text);
    const auto [table, notices] = heard(text);
    CHECK(table.x == Numbers{1, 5, 2});
    CHECK(table.y == Numbers{3, 11, 5});
    CHECK(table.schema.features == Names{"a"});
    REQUIRE(notices.size() == 1);
    CHECK_THAT(notices[0], contains("input: column ") && contains("row numbers and left out"));
  }
  const auto [twice, notices] = heard(",Unnamed: 0.1,Unnamed: 0,a,y\n0,0,0,1,3\n1,1,1,5,11\n");
  CHECK(twice.x == Numbers{1, 5});
  CHECK(notices.size() == 3);
  CHECK(loaded(",0,1\n0,1,3\n1,5,11\n").x == Numbers{1, 5});
  CHECK(loaded("Unnamed: 0,0,1,2\n0,1,3,4\n").schema.features == Names{"0", "1"});
  CHECK(loaded("\"1\" 1 3\n\"2\" 5 11\n").x == Numbers{1, 5});
  CHECK(loaded("\"1\" \"1\" \"3\"\n\"2\" \"5\" \"11\"\n").x == Numbers{1, 1, 2, 5});
  CHECK_THAT(refusal(",400,450\n0,1,3\n1,5,11\n", {.ignore = {0}}), contains("an empty cell stands above row names"));
}

TEST_CASE("an empty last column without a header gets a notice, as it may be the target", "[frames]") {
  const auto [table, notices] = heard("1,3,\n5,11,\n");
  CHECK(table.y == Numbers{3, 11});
  REQUIRE(notices.size() == 1);
  CHECK_THAT(notices[0], contains("the target is column 2"));
  CHECK(heard("1,3,\n5,11,\n", {.targets = {1}}).second.empty());
  CHECK(heard("a,y,\n1,3,\n").second.empty());
}

TEST_CASE("a column that is asked for, or holds fractions, is not taken for row numbers", "[frames]") {
  const std::string text = "Unnamed: 0,a,y\n0,1,3\n1,5,11\n";
  CHECK(loaded(text, {.targets = {"Unnamed: 0"}}).y == Numbers{0, 1});
  CHECK(loaded(indexed, {.weights = 0}).weights == Numbers{0, 1, 2});
  CHECK(heard(text, {.ignore = {"Unnamed: 0"}}).second.empty());
  CHECK(loaded("Unnamed: 0,a,y\n0,1,3\n1.5,5,11\n").x == Numbers{0, 1, 1.5, 5});
  CHECK(loaded("Exported,today\nk,a,y\np,1,2\nq,3,4\n", {.ignore = {0}}).x == Numbers{1, 3});
  CHECK_THAT(refusal("a,b\n4,5,6\n2,7,8\n"), contains("name a first column of row names"));
  CHECK_THAT(refusal(",y\n0,3\n1,5\n"), contains("none is left as a feature, as row numbers are left out"));
}

TEST_CASE("a labels file may have row numbers and default names", "[frames]") {
  const auto labels = [](const std::string& text, HeaderLine header = HeaderLine::detect) {
    return LoadOptions{.labels = shared_file("labels", text), .header = header, .class_numbers = true};
  };
  for (const std::string text : {",y\n0,7\n1,4\n", ",0\n0,7\n1,4\n", "\"x\"\n\"1\" 7\n\"2\" 4\n",
                                 "\"x\"\n\"1\" \"dog\"\n\"2\" \"cat\"\n", "True\nFalse\n"}) {
    INFO(text);
    CHECK(loaded("a\n1\n2\n", labels(text)).y == Numbers{1, 0});
  }
  CHECK(loaded("0\n1\n2\n", labels("0\n7\n4\n", HeaderLine::present)).y == Numbers{1, 0});
  CHECK_THAT(refusal("a\n1\n2\n", labels("0\n7\n4\n")), contains("or --header if both files start with one"));
}

TEST_CASE("a model takes files with and without row numbers", "[frames]") {
  const std::string clean = "a,y\n1,3\n";
  for (const Schema& like : {loaded(indexed).schema, loaded(clean).schema, loaded("1,3\n").schema}) {
    for (const std::string& text : Names{clean, "1,3\n", ",a,y\n0,1,3\n", "\"a\" \"y\"\n\"1\" 1 3\n"}) {
      INFO(text);
      const Whole table = loaded(text, {.like = like});
      CHECK(table.x == Numbers{1});
      CHECK(table.y == Numbers{3});
    }
    for (const std::string text : {"a\n7\n", "7\n", ",a\n0,7\n", "Unnamed: 0,a\n0,7\n"}) {
      INFO(text);
      CHECK(loaded(text, {.has_targets = false, .like = like}).x == Numbers{7});
    }
  }
  const Schema with_note = loaded("id,a,y,note\n0,1,3,9\n", {.ignore = {"id", "note"}}).schema;
  CHECK_THAT(refusal("0,1,3\n", {.like = with_note}), contains("lay the file out like the training file"));
  const LoadOptions predicting{.has_targets = false, .like = loaded(indexed).schema};
  CHECK(loaded("0,7,9\n", predicting).x == Numbers{7});
  CHECK_THAT(refusal("0,7\n", predicting), contains("leave out other columns with --ignore"));

  const Schema numbered{.features = {"Unnamed: 0", "a"}, .targets = {"y"}, .roles = {feature_role, feature_role, 0}};
  const auto [table, notices] = heard("Unnamed: 0,a\n4,7\n", {.has_targets = false, .like = numbered});
  CHECK(table.x == Numbers{4, 7});
  CHECK(notices.empty());
}

TEST_CASE("a model without names does not guess which named column to leave out", "[frames]") {
  const Schema like = loaded("1,5,3\n").schema;
  CHECK_THAT(refusal("id,a,b\n9,1,2\n", {.has_targets = false, .like = like}),
             contains("takes 2 of the columns 'id', 'a', 'b'") && contains("which to leave out with --ignore"));
  CHECK(loaded("id,a,b\n9,1,2\n", {.has_targets = false, .ignore = {"id"}, .like = like}).x == Numbers{1, 2});
  CHECK(loaded("a,b\n1,2\n", {.has_targets = false, .like = like}).x == Numbers{1, 2});
}

TEST_CASE("a line that counts up is in doubt if it starts at 0 or is unlike the rows", "[frames]") {
  const std::string wholes = "1,5,3,10\n2,3,7,15\n4,1,2,9\n";
  const std::string fractions = "0.5,1.25,3,1\n2.5,3.5,7.5,0\n4.5,1,2.25,1\n";
  for (const std::string& text :
       Names{"0,1,2,3\n" + wholes, "2019,2020,2021,2022\n" + fractions, "1,2,3,4\n" + fractions,
             "2019,2020,2021,2022\n" + wholes, "1,2,3\n150,420,310\n220,90,700\n"}) {
    CHECK_THAT(refusal(text), contains("line 1: this line counts the columns") && contains("--header or --no-header"));
    CHECK(loaded(text, {.header = HeaderLine::absent}).schema.features.empty());
  }
  CHECK(loaded("0,1,2,3\n" + wholes, {.header = HeaderLine::present}).y == Numbers{10, 15, 9});
  CHECK_THAT(refusal("land,2019,2020,2021\nPeru,0.5,1.5,2.5\n", {.ignore = {0}}), contains("counts the columns"));
  for (const std::string& text :
       Names{"1,2,3,4\n" + wholes, "0,1,2,4\n" + fractions, "2019,2020,2021,7\n" + fractions, "4,3,2,1\n" + fractions,
             "0.0,1.0,2.0,3.0\n" + fractions, "0,1\n0.5,1.5\n2.5,3.5\n4.5,5.5\n"}) {
    INFO(text);
    CHECK(loaded(text).y.size() == 4);
  }
  CHECK(loaded("0,1,2\n").y == Numbers{2});
  const Files split{shared_file("a", "a,b,y\n5,3,1\n"), shared_file("b", "0,1,2\n4,4,4\n")};
  CHECK(whole_of(load<double>(cluster(), split)).y == Numbers{1, 2, 4});

  const Schema like = loaded("400,450,y\n1,2,3\n", {.targets = {"y"}}).schema;
  CHECK_THAT(refusal("400,450\n1,2\n", {.has_targets = false, .like = like}), contains("the model's names"));
}

TEST_CASE("digits that are a name and the index of row numbers must be spelled as one of them", "[frames]") {
  const std::string text = ",0,1,2\n0,4,5,6\n1,7,8,9\n";
  CHECK_THAT(refusal(text, {.ignore = {"0"}}), contains("give \"'0'\" for the name, or 00 for the index"));
  CHECK(loaded(text, {.ignore = {"'0'"}}).x == Numbers{5, 8});
  CHECK(loaded(text, {.ignore = {"00"}}).x == Numbers{4, 5, 7, 8});
  CHECK(loaded(text, {.ignore = {0}}).x == Numbers{4, 5, 7, 8});
  CHECK(loaded(text, {.ignore = {"1"}}).x == Numbers{4, 7});
}

TEST_CASE("row numbers without a header are no feature of a model", "[frames]") {
  const std::string text = "\"1\",1,1\n\"2\",5,0\n\"3\",2,1\n";
  for (const std::string training : {"a,b,y\n1,5,3\n", "1,5,3\n"}) {
    const Schema like = loaded(training).schema;
    const auto [table, notices] = heard(text, {.has_targets = false, .like = like});
    CHECK(table.x == Numbers{1, 1, 5, 0, 2, 1});
    CHECK(notices.size() == 1);
    CHECK_THAT(refusal(text, {.like = like}), contains("2 columns to use beside its row numbers"));
    CHECK(loaded("\"1\",1,1,4\n\"2\",5,0,6\n", {.like = like}).y == Numbers{4, 6});
  }
  CHECK(loaded(text, {.like = loaded(text).schema}).x == Numbers{1, 5, 2});
}

TEST_CASE("a repeated header of numbers is refused, unless a row could be the same", "[frames]") {
  const LoadOptions headed{.header = HeaderLine::present};
  const auto twice = [](const std::string& text) { return text + text; };
  CHECK_THAT(refusal(twice(",0,1\n0,1,3\n1,5,11\n")), contains("line 4, column 1: the header is repeated"));
  for (const std::string text : {"0,1\n0.5,1\n2.5,0\n", "2019,2020\n1,3\n5,11\n"}) {
    CHECK_THAT(refusal(twice(text), headed), contains("line 4") && contains("the header is repeated"));
  }
  CHECK_THAT(refusal(twice("0,pet\n1,cat\n"), {.one_hot = true, .header = HeaderLine::present}), contains("repeated"));
  CHECK(loaded("0,1\n1,0\n0,1\n1,1\n", headed).y == Numbers{0, 1, 1});
}

TEST_CASE("default names with a gap or a repeat are a row, with a notice", "[frames]") {
  const std::string fractions = "0.5,1.25,3.5,1\n2.5,3.5,7.5,0\n";
  for (const std::string first : {"0,1,2,0\n", "0,1,2,4\n"}) {
    const auto [table, notices] = heard(first + fractions);
    CHECK(table.y.size() == 3);
    REQUIRE(notices.size() == 1);
    CHECK_THAT(notices[0], contains("input, line 1: this line is taken for a row"));
    CHECK(heard(first + fractions, {.header = HeaderLine::absent}).second.empty());
    CHECK(heard(first + "1,5,3,1\n2,3,7,0\n").second.empty());
  }
}

TEST_CASE("a header that a model cannot match gets a notice", "[frames]") {
  const LoadOptions testing{.like = loaded("1,5,3\n").schema};
  const auto [table, notices] = heard("y,a,b\n9,1,2\n", testing);
  CHECK(table.x == Numbers{9, 1});
  REQUIRE(notices.size() == 1);
  CHECK_THAT(notices[0], contains("taken by position"));
  CHECK(heard("9,1,2\n", testing).second.empty());
}

TEST_CASE("an empty cell before 0,1 starts a row if cells below it are empty too", "[frames]") {
  CHECK(loaded(",0,1\nx,1,3\n,2,5\n,3,8\n", {.ignore = {"0"}}).y == Numbers{1, 3, 5, 8});
  CHECK(loaded(",0,1\nx,1,3\n,2,5\n", {.ignore = {"0"}}).y == Numbers{1, 3, 5});
  CHECK(loaded(",0,1\n7,1,3\n7,2,5\n").y == Numbers{3, 5});
}

TEST_CASE("True is 1 and False is 0, but for names and class labels", "[frames]") {
  const std::string rows = "1,True,4\n5,False,11\n2,TRUE,6\n7,false,15\n";
  for (const std::string& text : {"a,b,y\n" + rows, rows}) CHECK(loaded(text).x == Numbers{1, 1, 5, 0, 2, 1, 7, 0});
  CHECK(loaded("True,False\nFalse,False\n").x == Numbers{1, 0});
  CHECK(loaded("a b\nTRUE FALSE\nFALSE TRUE\n").y == Numbers{0, 1});
  CHECK(loaded("True,cat\nFalse,dog\n", {.one_hot = true}).x == Numbers{1, 0});
  CHECK(loaded("true,false\n3,4\n").schema.features == Names{"true"});
  CHECK(loaded("False,True,y\nTrue,False,3\n").schema.features == Names{"False", "True"});
  CHECK(loaded("1,True\n2,False\n", {.one_hot = true}).schema.classes == Names{"False", "True"});
}

TEST_CASE("single quotes around a name are no part of it", "[frames]") {
  const std::string text = "'y','a'\n3,1\n";
  for (const char* target : {"y", "'y'"}) CHECK(loaded(text, {.targets = {target}}).schema.features == Names{"a"});
  for (const char* feature : {"a", "'a'"}) {
    CHECK(loaded(text, {.has_targets = false, .like = Schema{.features = {feature}}}).x == Numbers{1});
  }
}

TEST_CASE("a last row of totals or means is refused, unless its name is a category", "[frames]") {
  for (const std::string name : {"Mean", "Average", "All", "Sum", "median"}) {
    const std::string rows = "p,1,2\nq,3,4\n" + name + ",2,3\n";
    const std::string message = "'" + name + "' looks like a row of totals or means";
    CHECK_THAT(refusal("k,a,y\n" + rows, {.ignore = {"k"}}), contains("line 4, column 1 ('k'): " + message));
    CHECK_THAT(refusal(",a,y\n" + rows), contains(message));
  }
  CHECK(loaded("k,a,y\naverage,1,2\ngood,3,4\naverage,5,6\n", {.ignore = {"k"}}).y == Numbers{2, 4, 6});
}

TEST_CASE("a lone comma before blanks may end a label or be a decimal comma", "[frames]") {
  const std::string rows = "1,2 0 3\n0,1 4 2\n";
  for (const std::string& text : Names{rows, "label,features\n" + rows, "-1,-0.5 2\n1,0.25 3\n"}) {
    CHECK_THAT(refusal(text), contains("may follow a label") && contains("decimal comma"));
  }
  CHECK(loaded(rows, {.text = {.decimal = ','}}).x == Numbers{1.2, 0, 0.1, 4});
  CHECK(loaded("a b y\n" + rows).x == Numbers{1.2, 0, 0.1, 4});
  CHECK(loaded(rows + "5 1,5 2\n").x == Numbers{1.2, 0, 0.1, 4, 5, 1.5});
}

TEST_CASE("other formats are refused by name", "[frames]") {
  const std::string arff = "% Two rows\n@RELATION r\n@ATTRIBUTE a REAL\n@ATTRIBUTE y REAL\n@DATA\n1,3\n5,11\n";
  for (const auto& [content, name] : std::vector<std::pair<std::string, std::string>>{
           {"%%MatrixMarket matrix coordinate real general\n%\n2 2 2\n1 1 0.5\n2 2 1.5\n", "Matrix Market"},
           {gzipped("%%MatrixMarket matrix array real general\n%\n2 1\n0.5\n1.5\n"), "Matrix Market"},
           {arff, "ARFF"},
           {"{\"a\":1,\"y\":3}\n{\"a\":5,\"y\":11}\n", "JSON"},
           {"{\n  \"a\":{\n    \"0\":1\n  }\n}", "JSON"},
           {"[\n  {\n    \"a\":1\n  }\n]", "JSON"},
           {"PK\x03\x04\x14\0"s, "Excel .xlsx workbook or an .npz"},
           {"\xd0\xcf\x11\xe0\xa1", "Excel"},
           {"PAR1\x15\x04", "Parquet"},
           {"\x89HDF\r\n", "HDF5"},
           {"MATLAB 5.0 MAT-file Platform: posix", "MATLAB"},
           {"\x80\x05\x95", "pickle"},
           {gzipped("X\n\0\0\0\3"s), "an R .rds"},
           {gzipped("t.csv" + std::string(252, '\0') + "ustar\0"s + std::string(249, '\0') + "1,2\n"), "tar"},
           {"\x9a\1\2\x99\3\4?", "a binary file"},
           {stored<double>({0.126, -0.132, 0.64, 0.105, -0.536, 0.362, 1.304, 0.947, -0.704, -1.265, -0.623, 0.041,
                            -2.325, -0.219}),
            "a binary file"},
       }) {
    CHECK_THAT(refusal(content), contains("input: this is ") && contains(name));
  }
  CHECK(loaded(arff, {.text = {.skip_lines = 5}}).y == Numbers{3, 11});
}

}  // namespace
}  // namespace test
