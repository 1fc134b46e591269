#include <utility>

#include "files/files.hpp"
#include "metamr/data/schema_file.hpp"

namespace test {
namespace {

using namespace metamr;

TEST_CASE("LIBSVM has one index base and width on all ranks", "[nine]") {
  const std::string path = shared_file("input", "+1 qid:3 2:0.5 # note\n-1\n1 0:2 9:1\n");
  CHECK(is_sparse(cluster(), path));
  const auto data = load_sparse<double>(cluster(), path);
  CHECK(data.columns() == 10);
  CHECK(data.schema().libsvm == LibsvmLayout{.features = 10, .index_base = 0});
  Numbers x(30);
  x[2] = 0.5;
  x[20] = 2;
  x[29] = 1;
  for (const Whole& table : {whole_of(data), whole_of(load<float>(cluster(), path))}) {
    CHECK(table.x == x);
    CHECK(table.y == Numbers{1, -1, 1});
  }
}

TEST_CASE("LIBSVM counts from 1 unless it has index 0, and takes any order, blanks and comments") {
  const std::string text = "# made: today\r\n1\t3:7  1:5 \r\n\r\n0 2:0 4:0#4:9\r\n";
  CHECK(loaded(text).x == Numbers{5, 0, 7, 0, 0, 0, 0, 0});
  CHECK(loaded(text, {.text = {.index_base = 0}}).columns == 5);
  CHECK(loaded(text, {.text = {.features = 6}}).columns == 6);
  CHECK(loaded("+1 1:1\n-1 1:2\n1.0 1:3\n", {.one_hot = true}).y == Numbers{0, 1, 1, 0, 0, 1});
  CHECK(loaded("spam 1:1 2:1\nham 1:2 2:2\n", {.one_hot = true}).schema.classes == Names{"ham", "spam"});
  CHECK(loaded("1:5 2:6\n2:7\n", {.labels = shared_file("labels", "8\n9\n")}).y == Numbers{8, 9});
  std::string bare_labels;
  for (int row = 0; row < 300; ++row) bare_labels += "0\n";
  CHECK(loaded(bare_labels + "1 3:5\n").columns == 3);
  CHECK(loaded("1:5 2:6\n2:7\n", {.has_targets = false}).x == Numbers{5, 6, 0, 7});
  CHECK(whole_of(load_sparse<double>(cluster(), {shared_file("a", "4\n"), shared_file("b", "5 2:3\n")})).x ==
        Numbers{0, 0, 0, 3});
}

TEST_CASE("millions of sparse columns cost nothing for each") {
  std::string text;
  for (int row = 0; row < 2000; ++row) text += "1 7:1 20000000:2\n";
  const std::string path = shared_file("input", text);
  const auto data = load_sparse<float>(cluster(), path);
  CHECK(data.columns() == 20'000'000);
  CHECK(data.schema().roles.empty());
  CHECK(gather(cluster(), data).x.size() == (cluster().rank() == 0 ? 4000 : 0));
  CHECK_THAT(cause_of([&] { load<double>(cluster(), path, {.host_memory = Index{1} << 30}); }),
             contains("keeps it sparse"));
}

TEST_CASE("later files get the base and width of the training file, through a model file too") {
  TensorFile model;
  store_schema(loaded("1 0:1 3:1\n").schema, model);
  const Schema like = stored_schema(model);
  CHECK(loaded("1 1:5\n", {.like = like}).x == Numbers{0, 5, 0, 0});
  CHECK(loaded("1\n", {.like = like}).x == Numbers{0, 0, 0, 0});
  CHECK(loaded("1,2,3,4\n", {.has_targets = false, .like = like}).x == Numbers{1, 2, 3, 4});
  CHECK_THAT(refusal("1 0:5\n", {.like = loaded("1 2:1\n").schema}), contains("line 1, column 2: index 0 occurs"));
  CHECK_THROWS_WITH(check_schema(like, 5, 1), contains("does not fit 5 features"));

  const Schema dense = loaded("1,2,3,4\n").schema;
  CHECK(loaded("1 3:5\n", {.like = dense}).x == Numbers{0, 0, 5});
  CHECK_THAT(refusal("1 2:5\n", {.like = dense}), contains("say which with --index-base"));
  CHECK_THAT(refusal("1 3:5\n1 0:1\n", {.like = dense}), contains("line 1, column 2: index 3 is beyond"));
}

TEST_CASE("an index that training never saw has weight 0, with a notice", "[frames]") {
  Names notices;
  const LoadOptions options{.like = loaded("1 1:1 3:1\n").schema,
                            .on_notice = [&](const std::string& notice) { notices.push_back(notice); }};
  CHECK(loaded("1 2:5\n1 3:1 4:0\n", options).x == Numbers{0, 5, 0, 0, 0, 1});
  CHECK(notices.empty());
  const std::string path = shared_file("input", "1 9:2 1:5\n1 4:7\n1 3:1 2000000000:1\n");
  CHECK(whole_of(load_sparse<double>(cluster(), path, options)).x == Numbers{5, 0, 0, 0, 0, 0, 0, 0, 1});
  CHECK(
      notices ==
      Names{path + ": 3 values have an index that training never saw, beyond the model's 3 features, and so weight 0"});
  CHECK_THAT(refusal("1 1:1 4:1\n", {.text = {.features = 3}}), contains("index 4 is beyond the 3 features"));
}

TEST_CASE("a bad LIBSVM line is named") {
  for (const auto& [line, message] : std::vector<std::pair<std::string, std::string>>{
           {"1 2:1 3:", "column 3: '3:' is no pair"},
           {"1 2:1 3", "column 3: '3' is no pair"},
           {"1 -2:1", "column 2: '-2:1' is no pair"},
           {"1 2:1.5abc", "column 2: '2:1.5abc' is no pair"},
           {"1 2:1e999", "column 2: infinity is not a finite number"},
           {"1 2:1 1:1 2:3", "column 4: index 2 occurs twice"},
           {"1 4294967297:1", "column 2: index 4294967297 is not below 2147483647"},
           {"2:1", "column 1: the line has no label"},
           {"1,2 2:1", "column 1: '1,2' is not a number; give one label"},
           {"nan 2:1", "column 1: NaN is not a finite number"},
       }) {
    CHECK_THAT(refusal("1 1:1\n\n1 1:1\n" + line + "\n1 1:1\n"), contains("input, line 4, " + message));
  }
  CHECK_THAT(refusal("1 1:1\n", {.ignore = {0}}), contains("drop --target, --weights and --ignore"));
}

TEST_CASE("a word above or below LIBSVM rows is not taken for a row of zeros") {
  const std::string rows = "spam 1:1 2:2\nham\nham 1:3 2:4\n";
  for (const LoadOptions& options : {LoadOptions{.has_targets = false}, LoadOptions{.one_hot = true}}) {
    CHECK_THAT(refusal("Mail\n" + rows, options), contains("line 1, column 1: 'Mail' stands alone"));
    CHECK_THAT(refusal(rows + "end\n\n", options), contains("line 4, column 1: 'end' stands alone"));
  }
  const Whole table = loaded("Mail\n" + rows, {.one_hot = true, .text = {.skip_lines = 1}});
  CHECK(table.x == Numbers{1, 2, 0, 0, 3, 4});
  CHECK(loaded("ham\n", {.like = table.schema}).y == Numbers{1, 0});
  const Files mixed{shared_file("a", rows), shared_file("b", "1,2,3\n")};
  CHECK_THAT(cause_of([&] { load<double>(cluster(), mixed, {.has_targets = false}); }), contains("'1,2,3' stands"));
}

TEST_CASE("a dense file loads as sparse rows without its zeros") {
  const std::string path = shared_file("input", "a,b,w,y\n0,1,2,3\n0,0,4,5\n6,7,8,9\n");
  CHECK_FALSE(is_sparse(cluster(), path));
  const auto data = load_sparse<double>(cluster(), path, {.weights = "w"});
  CHECK(gather(cluster(), data).x.size() == (cluster().rank() == 0 ? 3 : 0));
  const Whole table = whole_of(data);
  CHECK(table.x == Numbers{0, 1, 0, 0, 6, 7});
  CHECK(table.y == Numbers{3, 5, 9});
  CHECK(table.weights == Numbers{2, 4, 8});
}

TEST_CASE("id records have colons or commas between their values", "[nine]") {
  for (const std::string text : {"7\t0.5:1.5E-4:2\n", "7\t0.5,1.5E-4,2", "id\tvalues\n7\t0.5:1.5E-4:2:\r\n"}) {
    RowIds ids;
    const Whole table = whole_of(load<double>(cluster(), shared_file("input", text), {.has_targets = false}, &ids));
    CHECK(table.x == Numbers{0.5, 1.5e-4, 2});
    CHECK(ids == (cluster().rank() == 0 ? RowIds{"7"} : RowIds{}));
  }
  CHECK(loaded("a b\t1:2:3\nc\t4,5,6\n").y == Numbers{3, 6});
}

TEST_CASE("id records that are broken, or could be another format, are refused") {
  CHECK_THAT(refusal("1\t1:2:3\n2\t4:5\n3\t1:2:3\n"), contains("line 2, column 3: the line has 2 cells"));
  CHECK_THAT(refusal("1\t1:x:3\n2\t4:5:6\n"), contains("line 1, column 2: 'x' is not a number"));
  CHECK_THAT(refusal("1\t1:2:3\n2\t4:5:6\n3"), contains("line 3, column 1: no tab follows the id"));
  CHECK_THAT(refusal("7\t1,5\n8\t2,5\n"), contains("--format records or --decimal ,"));
  CHECK(loaded("7\t1,5\n", {.text = {.decimal = ','}}).y == Numbers{1.5});
  CHECK_THAT(refusal("7\t1:5\n8\t2:5\n"), contains("--format records or --format libsvm"));
  CHECK(loaded("7\t1:5\n", {.text = {.format = TextFormat::records}}).y == Numbers{5});
  CHECK(loaded("7\t1:5\n", {.text = {.format = TextFormat::libsvm}}).y == Numbers{7});
}

}  // namespace
}  // namespace test
