#include <algorithm>

#include "cli/command.hpp"
#include "support/known_data.hpp"

namespace test {
namespace {

/// y = 2a - 3b + 5
const std::string plane = "a,b,y\n0,0,5\n1,0,7\n0,1,2\n2,3,0\n4,1,10\n-1,2,-3\n";

TEST_CASE_METHOD(Terminal, "the JSON object has every key, at any rank count", "[linreg]") {
  write("plane.csv", plane);
  for (const int ranks : {1, 2, 3, 5}) {
    const auto fit = metamr("linreg plane.csv --json", ranks).json();
    check_near(fit.at("coef"), {2, -3});
    CHECK(fit.at("intercept").is_number());
    check_near(fit.at("intercept"), {5});
    check_near(fit.at("r2"), {1});
    CHECK(fit.at("rank") == 2);
    CHECK(fit.at("rows") == 6);
    CHECK(fit.at("columns") == 2);
    CHECK(fit.at("ranks") == ranks);
    CHECK(fit.at("dtype") == "f64");
    CHECK(fit.at("converged") == true);
    CHECK(fit.at("rounds") >= 1);
    CHECK(fit.at("seconds") > 0);
    CHECK(fit.at("load_seconds") > 0);
    CHECK((fit.at("bytes_sent") > 0) == (ranks > 1));
  }
}

TEST_CASE_METHOD(Terminal, "the summary names the coefficients", "[linreg]") {
  write("plane.csv", plane);
  const auto lines = metamr("linreg plane.csv", 2).lines();
  const auto shows_b = [](const std::string& line) { return line.starts_with("coef b") && line.ends_with(" -3"); };
  CHECK(std::count_if(lines.begin(), lines.end(), shows_b) == 1);
}

TEST_CASE_METHOD(Terminal, "column and model options reach the fit", "[linreg]") {
  write("mixed.csv", "v,id,x,w,u\n1,p,0,1,0\n3,q,1,2,-1\n5,r,2,1,-2\n99,s,3,0,99\n");
  const auto both = metamr("linreg --ignore id mixed.csv --target u,0 --weights w --json", 2).json();
  check_near(both.at("coef").at(0), {-1});
  check_near(both.at("coef").at(1), {2});
  check_near(both.at("intercept"), {0, 1});

  // The mean of xy over that of x squared, plus the penalty: 5 / (2.5 + 1.5).
  write("x.csv", "1\n2\n");
  write("y.csv", "2\n4\n");
  const auto ridge = metamr("linreg x.csv --labels y.csv --no-intercept --l2 1.5 --dtype f32 --json").json();
  check_near(ridge.at("coef"), {1.25}, 1e-6);
  CHECK(ridge.at("intercept") == 0);
  CHECK(ridge.at("dtype") == "f32");
}

TEST_CASE_METHOD(Terminal, "iterative solvers log each round, and a limit is no failure", "[linreg]") {
  write("plane.csv", plane);
  for (const std::string solver : {"gd", "sgd --batch 2 --seed 7"}) {
    const auto fit = metamr("linreg plane.csv --sync bsp --log log.csv --json --solver " + solver, 2).json();
    check_near(fit.at("coef"), {2, -3}, 1e-4);
    CHECK(fit.at("rank").is_null());
    const auto log = shell("cat log.csv").lines();
    CHECK(log.at(0) == "round,objective,change,seconds");
    CHECK(fit.at("rounds") == log.size() - 1);
    CHECK(log.back().starts_with(fit.at("rounds").dump() + ","));
  }
  const Outcome cut = metamr("linreg plane.csv --solver gd --max-rounds 1 --tol 0 --json");
  CHECK(cut.json().at("converged") == false);
  CHECK(cut.json().at("rounds") == 1);
  CHECK_THAT(cut.err, contains("raise --max-rounds, or use --solver direct\n"));
  CHECK_THAT(metamr("linreg plane.csv --solver sgd --max-seconds 0").err, contains("raise --max-seconds"));
}

TEST_CASE_METHOD(Terminal, "gd fits a polynomial, or advises the direct solver", "[linreg]") {
  const Outcome outcome = metamr("linreg --solver gd --json " + in_quotes(case_file("polynomial.csv")));
  const auto fit = outcome.json();
  if (fit.at("converged") == true) {
    CHECK_THAT(fit.at("objective").get<double>(), WithinRel(0.00062698, 1e-4));
  } else {
    CHECK_THAT(outcome.err, contains("use --solver direct") && !contains("--dtype") && !contains("--tol"));
  }
}

TEST_CASE_METHOD(Terminal, "test data is matched by name and scored", "[linreg]") {
  write("train.csv", "x,noise,pet\n0,1,cat\n1,0,cat\n8,1,dog\n9,0,dog\n");
  write("test.csv", "pet,noise,x\ndog,0,10\ndog,1,7\ndog,0,1\ndog,1,9\n");
  const auto fit = metamr("linreg train.csv --one-hot --test test.csv --json", 3).json();
  check_near(fit.at("test_accuracy"), {0.75});
  CHECK(fit.at("classes").dump() == R"(["cat","dog"])");
}

TEST_CASE_METHOD(Terminal, "classes that may be one label mistyped get a notice", "[linreg]") {
  write("pets.csv", "0,cat\n1,Cat.\n8,dog\n");
  const Outcome fit = metamr("linreg pets.csv --one-hot");
  CHECK_THAT(fit.out, contains("Cat., cat, dog"));
  CHECK_THAT(fit.err, contains("'Cat.' and 'cat' are two classes"));
}

TEST_CASE_METHOD(Terminal, "bad input fails with one message, whichever rank meets it", "[linreg]") {
  write("plane.csv", plane);
  write("bad.csv", plane + "1,1.5abc,3\n");
  const std::string message = "metamr: error: bad.csv, line 8, column 2 ('b'): '1.5abc' is not a number";
  check_fails(metamr("linreg bad.csv --json"), 1, message);
  const Outcome on_three = metamr("linreg bad.csv --json", 3);
  check_fails(on_three, 1, message);
  CHECK_THAT(on_three.err, contains("rank 2 of 3"));

  const Outcome missing = metamr("linreg plane.csv : -n 1 \"$METAMR\" linreg absent.csv", 2);
  check_fails(missing, 1, "absent.csv: cannot open it");
  CHECK_THAT(missing.err, contains("rank 2 of 3"));
}

TEST_CASE_METHOD(Terminal, "outputs are checked first, and never overwrite an input", "[linreg]") {
  write("plane.csv", plane);
  std::filesystem::create_symlink("plane.csv", *this / "link.csv");
  check_fails(metamr("linreg absent.csv --out nowhere/model", 2), 1, "cannot write nowhere/model");
  check_fails(metamr("linreg plane.csv --out ./plane.csv"), 1, "would overwrite plane.csv");
  check_fails(metamr("linreg plane.csv --log link.csv"), 1, "would overwrite plane.csv");
  check_fails(metamr("linreg plane.csv --out same --log ./same"), 1, "would overwrite same");
  CHECK(content_of(*this / "plane.csv") == plane);
  check_fails(metamr("linreg plane.csv --log /dev/full", 2), 1, "cannot write /dev/full: No space left");
  check_fails(metamr("linreg plane.csv >/dev/full"), 1, "cannot write standard output: No space left");
}

TEST_CASE_METHOD(Terminal, "diabetes has its known fit", "[diabetes]") {
  const auto path = public_data("diabetes.csv");
  if (!path) return;
  for (const int ranks : {1, 3}) {
    const auto fit = metamr("linreg --json " + in_quotes(*path), ranks).json();
    check_near(fit.at("intercept"), {-334.5671385188}, 3e-6);
    check_near(fit.at("r2"), {0.5177484222});
  }
}

TEST_CASE_METHOD(Terminal, "Fashion-MNIST has its known one-hot accuracy", "[fashion_mnist]") {
  const auto folder = fashion_mnist();
  if (!folder) return;
  std::filesystem::create_directory_symlink(*folder, *this / "f");
  const auto fit = metamr(
                       "linreg f/train-images-idx3-ubyte.gz --labels f/train-labels-idx1-ubyte.gz --one-hot --json "
                       "--test f/t10k-images-idx3-ubyte.gz --test-labels f/t10k-labels-idx1-ubyte.gz",
                       2)
                       .json();
  check_near(fit.at("test_accuracy"), {0.8113});
  CHECK(fit.at("rows") == 60000);
  CHECK(fit.at("columns") == 784);
  CHECK(fit.at("dtype") == "f32");
}

TEST_CASE_METHOD(Terminal, "gd refuses sparse rows whose state would not fit the memory", "[linreg]") {
  std::string rows;
  for (int label = 0; label < 5000; ++label) rows += std::to_string(label) + " 1:1 5000000:1\n";
  write("wide.svm", rows);
  check_fails(metamr("linreg wide.svm --solver gd --one-hot --device cpu", 2), 1, "with gd's state, the data takes");
}

TEST_CASE_METHOD(Terminal, "the command keeps one label for each row, however many classes there are", "[linreg]") {
  std::string rows = "0 5000000:1\n";  // their one-hot form would take 40 GB, and fail before gd's state does
  for (int i = 0; i < 500'000; ++i) rows += std::to_string(i % 10'000) + " 1:1\n";
  write("many.svm", rows);
  check_fails(metamr("linreg many.svm --solver gd --one-hot --device cpu"), 1, "with gd's state, the data takes");
}

TEST_CASE_METHOD(Terminal, "gd keeps LIBSVM rows sparse, and its model predicts them", "[linreg]") {
  std::string rows;  // as dense rows they would take 160 GB
  for (int i = 0; i < 20000; ++i) {
    rows += std::to_string(1 + 2 * (i % 5) + 3 * (i % 2)) + " 1:" + std::to_string(i % 5) +
            (i % 2 == 1 ? " 1000000:1\n" : "\n");
  }
  write("wide.svm", rows);
  write("new.svm", "0 1:10\n0 1000000:2\n");
  CHECK_THAT(metamr("linreg wide.svm --solver gd --max-rounds 3 --out model", 2).out, contains("1000000 features"));
  const auto lines = metamr("predict model new.svm").lines();
  REQUIRE(lines.size() == 2);
  check_near({std::stod(lines[0]), std::stod(lines[1])}, {21, 7});
}

}  // namespace
}  // namespace test
