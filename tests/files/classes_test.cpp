#include "files/files.hpp"
#include "metamr/cpu/cpu.hpp"
#include "metamr/data/schema_file.hpp"
#include "metamr/iterate/fingerprint.hpp"

namespace test {
namespace {

using namespace metamr;

const std::string pets = "x,pet\n1,dog\n2,cat\n3,emu\n4,cat\n";
const Numbers pet_numbers{1, 0, 2, 0};

TEST_CASE("class numbers take one column, from any format", "[classes]") {
  const LoadOptions numbers{.class_numbers = true};
  const Whole text = loaded(pets, numbers);
  CHECK(text.y == pet_numbers);
  CHECK(text.schema.classes == Names{"cat", "dog", "emu"});
  CHECK(text.schema.class_numbers);

  const std::string sparse = "5 1:1\n-1 1:2\n7 1:3\n-1 1:4\n";
  CHECK(loaded<float>(sparse, numbers).y == pet_numbers);
  CHECK(whole_of(load_sparse<double>(cluster(), shared_file("input", sparse), numbers)).y == pet_numbers);
  const std::string array = npy("<f8", "(4, 2)", stored<double>({1, 5, 2, -1, 3, 7, 4, -1}));
  CHECK(loaded(array, {.map = FileMapping::always, .class_numbers = true}).y == pet_numbers);
  const std::string labels = shared_file("labels", idx(0x08, {4}, stored<std::uint8_t>({5, 2, 7, 2})));
  CHECK(loaded("1\n2\n3\n4\n", {.labels = labels, .class_numbers = true}).y == pet_numbers);
  CHECK(loaded(pets, {.classes = {"emu", "fox", "dog", "cat"}, .class_numbers = true}).y == Numbers{2, 3, 0, 3});

  const auto turns = load<double>(cluster(), shared_file("input", pets),
                                  {.partition = {.kind = Partition::Kind::round_robin}, .class_numbers = true});
  CHECK(turns.targets() == 1);
  CHECK(turns.outputs() == 3);
  CHECK(whole_of(turns).y == pet_numbers);
}

TEST_CASE("a schema hands on the form of its classes, and a model file does not", "[classes]") {
  const Schema numbers = loaded(pets, {.class_numbers = true}).schema;
  const Schema columns = loaded(pets, {.one_hot = true}).schema;
  CHECK(loaded("5,emu\n", {.like = numbers}).y == Numbers{2});
  CHECK(loaded("5,emu\n", {.like = columns}).y == Numbers{0, 0, 1});
  CHECK(loaded("5,emu\n", {.like = columns, .class_numbers = true}).y == Numbers{2});
  CHECK_FALSE(loaded("5\n", {.has_targets = false, .like = numbers}).schema.class_numbers);

  TensorFile of_numbers;
  TensorFile of_columns;
  store_schema(numbers, of_numbers);
  store_schema(columns, of_columns);
  CHECK(of_numbers.metadata == of_columns.metadata);
  CHECK_NOTHROW(check_schema(numbers, 1, 3));
}

TEST_CASE("class numbers have the fingerprint of their one-hot form", "[classes]") {
  const Cpu cpu{{.threads = 1}};
  const std::string path = shared_file("input", pets);
  const auto hash = [&](const LoadOptions& options) { return fingerprint(cpu, load<double>(cpu, path, options)).hash; };
  CHECK(hash({.class_numbers = true}) == hash({.one_hot = true}));
  CHECK(hash({.class_numbers = true}) != hash({.classes = {"dog", "cat", "emu"}, .class_numbers = true}));
}

TEST_CASE("class numbers in memory need one column, and the same classes on all ranks", "[classes]") {
  const Level& level = cluster();
  const Schema schema{.classes = {"a", "b", "c"}, .class_numbers = true};
  const Arrays<double> rows{{pet_numbers.data(), 4, 1}, {pet_numbers.data(), 4, 1}};
  const auto data = scatter<double>(level, rows, {.schema = schema});
  CHECK(data.outputs() == 3);
  CHECK(whole_of(data).y == pet_numbers);
  CHECK(copy_of<double>(level, {rows.x}, schema).outputs() == 0);
  CHECK_THROWS_WITH(copy_of(level, rows, {.class_numbers = true}), contains("need the schema's classes"));
  CHECK_THROWS_WITH(copy_of<double>(level, {{pet_numbers.data(), 2, 1}, {pet_numbers.data(), 2, 2}}, schema),
                    contains("one target column, not 2"));
  if (level.ranks() > 1) {
    CHECK_THROWS_WITH(scatter<double>(level, rows, {.schema = level.rank() == 0 ? schema : Schema{}}),
                      contains("differ in their class numbers"));
  }
}

TEST_CASE("rows of unknown labels can be kept with weight 0", "[classes]") {
  UnknownLabels unknown;
  const Whole table = loaded(pets, {.classes = {"fox", "dog"}, .class_numbers = true, .unknown_labels = &unknown});
  CHECK(table.x == Numbers{1, 2, 3, 4});
  CHECK(table.y == Numbers{1, 0, 0, 0});
  CHECK(table.weights == Numbers{1, 0, 0, 0});
  CHECK(unknown.rows == 3);
  CHECK(unknown.labels == Names{"cat", "emu"});

  std::string many;
  for (int label = 20; label > 0; --label) many += "7,3," + std::to_string(label) + "\n";
  const Whole weighted = loaded(many, {.weights = 1, .classes = {"19"}, .unknown_labels = &unknown});
  Numbers weights(20);
  weights[1] = 3;
  CHECK(weighted.weights == weights);
  CHECK(unknown.rows == 19);
  CHECK(unknown.labels == Names{"1", "2", "3", "4", "5", "6", "7", "8", "9", "10"});

  CHECK(loaded(pets, {.classes = {"cat", "dog", "emu"}, .unknown_labels = &unknown}).weights.empty());
  CHECK(unknown.rows == 0);
  CHECK_THAT(refusal("1,cat\n2,NA\n", {.classes = {"cat"}, .unknown_labels = &unknown}), contains("missing value"));
}

TEST_CASE("a target that looks continuous is classes only if the caller insists", "[classes]") {
  const std::string shares = "x,y\n1,0.05\n2,0.1\n3,0.2\n4,0.4\n5,0.55\n6,0.7\n7,0.85\n8,0.95\n";
  CHECK_THAT(refusal(shares, {.class_numbers = true}),
             contains("input: the target looks continuous") && contains("8 of its 8") && contains("--as-classes"));
  CHECK_THAT(refusal("1,0\n2,0\n3,0\n4,2.5\n5,7\n", {.class_numbers = true}), contains("2 of its 3 values"));
  const Whole insisted = loaded(shares, {.class_numbers = true, .as_classes = true});
  CHECK(insisted.y == Numbers{0, 1, 2, 3, 4, 5, 6, 7});
  CHECK(loaded(shares, {.like = insisted.schema}).y == insisted.y);
  CHECK(loaded(shares, {.one_hot = true}).schema.classes.size() == 8);
  CHECK(loaded("1,0.5\n2,1.5\n3,2.5\n4,0.5\n5,1.5\n", {.class_numbers = true}).y == Numbers{0, 1, 2, 0, 1});
  CHECK(loaded("1,10\n2,20\n3,30\n", {.class_numbers = true}).y == Numbers{0, 1, 2});
}

TEST_CASE("fractions that differ only in closing zeros are not taken for one class", "[classes]") {
  const std::string sections = "1,1.10\n2,1.2\n3,1.2\n4,1.1\n";
  for (const LoadOptions& options :
       {LoadOptions{.one_hot = true}, LoadOptions{.class_numbers = true}, LoadOptions{.classes = {"1.1", "1.2"}}}) {
    CHECK_THAT(refusal(sections, options), contains("the labels '1.1' and '1.10' are equal as numbers"));
  }
  CHECK_THAT(refusal("1.10 1:1\n1.1 1:2\n", {.one_hot = true}), contains("'1.1' and '1.10'"));
  CHECK(loaded("1,1\n2,1.0\n3,0.5\n4,+.5\n5,5.00e-01\n", {.one_hot = true}).schema.classes == Names{"0.5", "1"});
}

TEST_CASE("numbers that differ only in leading zeros are not taken for one class", "[classes]") {
  CHECK_THAT(refusal("1,01\n2,2\n3,1\n", {.one_hot = true}), contains("the labels '1' and '01' are equal as numbers"));
  CHECK_THAT(refusal("1,00\n2,0\n", {.class_numbers = true}), contains("'0' and '00'"));
  CHECK(loaded("1,1\n2,1.0\n3,+1\n4,02\n5,02\n6,0\n7,0.0\n", {.one_hot = true}).schema.classes == Names{"0", "1", "2"});
}

TEST_CASE("a truth value in two spellings is not taken for two classes", "[classes]") {
  CHECK_THAT(refusal("1,0\n2,1.0\n3,True\n4,False\n", {.class_numbers = true}),
             contains("'0' and 'False' are one truth"));
  CHECK_THAT(refusal("1,True\n2,False\n3,TRUE\n", {.one_hot = true}), contains("'TRUE' and 'True' are one truth"));
  CHECK(loaded("1,1\n2,true\n3,word\n", {.one_hot = true}).schema.classes == Names{"1", "true", "word"});
}

TEST_CASE("truth values match given classes in any letter case", "[classes]") {
  const Schema like = loaded("1,True\n2,False\n", {.class_numbers = true}).schema;
  CHECK(loaded("1,TRUE\n2,FALSE\n3,true\n", {.like = like}).y == Numbers{1, 0, 1});
  CHECK_THAT(refusal("1,CAT\n", {.classes = {"cat"}}), contains("none of the 1 known classes"));
}

}  // namespace
}  // namespace test
