#include <string>

#include "cli/command.hpp"

namespace test {
namespace {

/// Images of 2 × 3 pixels, with a bright upper or lower line.
std::string lines_of(int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += i % 2 == 0 ? "9,8,9,0,1,0,up\n" : "1,0,0,8,9,9,down\n";
  return text;
}

TEST_CASE_METHOD(Terminal, "cnn trains, reports each epoch, and its model predicts classes", "[cnn]") {
  write("train.csv", lines_of(40));
  const Outcome outcome = metamr(
      "cnn train.csv --shape 2x3 --layers 'conv 4 2, relu, dense' --epochs 4 --batch 16 --rate 0.05 --test train.csv "
      "--out model --log trace --json",
      3);
  const auto fit = outcome.json();
  CHECK(fit["rounds"] == 4);
  CHECK(fit["parameters"] == 38);
  CHECK(fit["test_accuracy"] == 1);
  CHECK(fit["loss"] == fit["each_epoch"][3]["loss"]);
  CHECK(fit["loss"] < fit["each_epoch"][0]["loss"]);
  CHECK_THAT(outcome.err, contains("epoch 4 of 4: loss"));
  CHECK(shell("cat trace").lines().size() == 5);
  write("new.csv", "0,0,1,9,9,7\n9,9,9,1,1,1\n");
  CHECK(metamr("predict model new.csv", 2).out == "down\nup\n");
}

TEST_CASE_METHOD(Terminal, "cnn refuses layers and shapes that do not fit", "[cnn]") {
  write("train.csv", lines_of(4));
  check_fails(metamr("cnn train.csv --layers 'relu, pool 2'"), 2, "--layers: layer 2 (pool): the kinds are");
  check_fails(metamr("cnn train.csv --shape 2x"), 2, "--shape takes sides as in");
  check_fails(metamr("cnn train.csv", 2), 1, "on images of 1x1x6: layer 3 (maxpool 2): a window of 2x2 does not fit");
  check_fails(metamr("cnn train.csv --shape 3x3 --layers dense"), 1, "3x3x1: the data has 6 features");
}

}  // namespace
}  // namespace test
