#include "cli/command.hpp"

namespace test {
namespace {

nlohmann::json numbers_in(const Outcome& outcome) {
  auto numbers = nlohmann::json::array();
  for (const std::string& line : outcome.lines()) numbers.push_back(std::stod(line));
  return numbers;
}

TEST_CASE_METHOD(Terminal, "predictions come in input order, with or without the target", "[predict]") {
  write("train.csv", "y,a,b\n5,0,0\n7,1,0\n2,0,1\n0,2,3\n");
  REQUIRE(metamr("linreg train.csv --target y --out model", 2).status == 0);
  check_near(numbers_in(metamr("predict model train.csv", 5)), {5, 7, 2, 0});

  write("named.csv", "b,id,a\n0,p,0.123456789012\n1,q,1\n");
  write("bare.csv", "0.123456789012,0\n1,1\n");
  write("laid_out.csv", "9,0.123456789012,0\n9,1,1\n");
  for (const std::string file : {"named.csv", "bare.csv", "laid_out.csv"}) {
    check_near(numbers_in(metamr("predict model " + file)), {5.246913578024, 4}, 1e-12);
  }

  const Outcome to_file = metamr("predict model bare.csv --out lines", 2);
  CHECK(to_file.lines().empty());
  check_near(numbers_in(shell("cat lines")), {5.246913578024, 4});
}

TEST_CASE_METHOD(Terminal, "a classifier predicts labels, and several targets share a line", "[predict]") {
  write("pets.csv", "0,\"cat, \"\"wild\"\"\"\n1,\"cat, \"\"wild\"\"\"\n8,dog\n9,dog\n");
  write("x.csv", "10\n-1\n");
  REQUIRE(metamr("linreg pets.csv --one-hot --out model").status == 0);
  CHECK(metamr("predict model x.csv", 3).out == "dog\n\"cat, \"\"wild\"\"\"\n");

  write("two.csv", "0,1,0\n1,3,-1\n");
  REQUIRE(metamr("linreg two.csv --target 1 --target 2 --out model").status == 0);
  check_near(nlohmann::json::parse("[" + metamr("predict model x.csv").lines().at(0) + "]"), {21, -10});
}

TEST_CASE_METHOD(Terminal, "labels of many classes are predicted block by block", "[predict]") {
  // Class j has the rows of feature j alone. A block holds about 2^21 scores.
  constexpr int classes = 500;
  std::string rows;
  std::string labels;
  for (int i = 0; i < 10 * classes; ++i) {
    rows += std::to_string(i % classes) + " " + std::to_string(i % classes + 1) + ":1\n";
    labels += std::to_string(i % classes) + "\n";
  }
  write("rows.svm", rows);
  REQUIRE(metamr("linreg rows.svm --one-hot --solver gd --max-rounds 2 --out model").status == 0);
  CHECK((metamr("predict model rows.svm").out == labels));
}

TEST_CASE_METHOD(Terminal, "ids come back in input order from any partition, and stay text in a spreadsheet",
                 "[predict]") {
  write("train.csv", "0,0,-1\n0,1,-1\n9,0,=cmd()\n9,1,=cmd()\n");
  REQUIRE(metamr("linreg train.csv --one-hot --out model").status == 0);
  write("a.txt", "-7\t0:0.5\n@x\t9:0.5\n-2+3\t0:0.5\n");
  write("b.txt", "a;=1\t9,0.5\n+\"q\"\t0,0.5\n");
  for (const std::string split : {"--partition round-robin", "--speeds 0,1,3", "--partition speed"}) {
    CHECK(metamr("predict model a.txt b.txt " + split, 3).out ==
          "-7,-1\n'@x,'=cmd()\n'-2+3,-1\n\"a;=1\",'=cmd()\n\"'+\"\"q\"\"\",-1\n");
  }
  check_fails(metamr("predict model a.txt --speeds 1,2"), 2, "--speeds has 2 values for 1 rank");
  check_fails(metamr("predict model a.txt --speeds 0"), 2, "--speeds takes");
}

TEST_CASE_METHOD(Terminal, "predict reads LIBSVM like the training file, and tables in any dialect", "[predict]") {
  write("train.svm", "5\n7 0:1\n2 1:1\n0 0:2 1:3\n");
  REQUIRE(metamr("linreg train.svm --out model").status == 0);
  write("new.svm", "0 1:2\n0\n");
  check_near(numbers_in(metamr("predict model new.svm", 2)), {-1, 5});
  write("wide.svm", "0 2:2\n");
  const Outcome wide = metamr("predict model wide.svm", 2);
  check_near(numbers_in(wide), {5});
  CHECK_THAT(wide.err, contains("wide.svm: 1 value has an index that training never saw"));
  CHECK(wide.err.find("never saw") == wide.err.rfind("never saw"));
  write("new.txt", "7\n1,500:1\n");
  check_near(numbers_in(metamr("predict model new.txt --delimiter : --decimal , --skip-lines 1")), {5});
  REQUIRE(shell("mkdir parts && cp new.svm parts").status == 0);
  check_fails(metamr("predict model parts --out parts/new.svm"), 1, "would overwrite parts/new.svm");
}

TEST_CASE_METHOD(Terminal, "classes that only look alike draw a notice", "[predict]") {
  for (const std::string twin : {"ka\u0308se", "\uff2b\u00e4se"}) {
    write("train.csv", "0,K\u00e4se\n1," + twin + "\n");
    CHECK_THAT(metamr("linreg train.csv --one-hot").err, contains("are two classes"));
  }
  write("train.csv", "0,\u732b\n1,\u72ac\n");
  CHECK_THAT(metamr("linreg train.csv --one-hot").err, !contains("are two classes"));
}

TEST_CASE_METHOD(Terminal, "predict refuses what does not fit", "[predict]") {
  write("train.csv", "a,b,y\n0,0,5\n1,0,7\n0,1,2\n");
  REQUIRE(metamr("linreg train.csv --out model").status == 0);
  write("other.csv", "a,c\n1,2\n");
  write("wide.csv", "1,2,3,4\n");
  write("huge.csv", "1,1\n1e308,-1e308\n");
  check_fails(metamr("predict model other.csv", 2), 1, "other.csv: there is no column 'b'");
  check_fails(metamr("predict model wide.csv"), 1, "wide.csv: it has 4 columns to use, but the model takes 2");
  check_near(numbers_in(metamr("predict model wide.csv --ignore 0 --target 3")), {0});
  check_fails(metamr("predict model huge.csv"), 1, "huge.csv, row 2: the prediction overflows");
  check_fails(metamr("predict train.csv model"), 1, "train.csv: this is not a model file");
  check_fails(metamr("predict model train.csv --out model"), 1, "would overwrite model");
  check_fails(metamr("predict model train.csv --out /dev/full", 2), 1, "No space left");
}

}  // namespace
}  // namespace test
