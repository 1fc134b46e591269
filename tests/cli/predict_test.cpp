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
