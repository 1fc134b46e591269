// The commands pca and nmf.

#include <cmath>
#include <string>

#include "cli/command.hpp"
#include "metamr/core/error.hpp"

namespace test {
namespace {

nlohmann::json numbers_in(const std::string& line) { return nlohmann::json::parse("[" + line + "]"); }

TEST_CASE_METHOD(Terminal, "pca reports its components, and predicts scores", "[factorisation]") {
  // About (10, 20): ±5 along (0.6, 0.8), and ±2.5 across it.
  write("cross.csv", "a,b\n13,24\n7,16\n12,18.5\n8,21.5\n");
  write("cross.libsvm", "0 1:13 2:24\n0 1:7 2:16\n0 1:12 2:18.5\n0 1:8 2:21.5\n");
  for (const std::string file : {"cross.csv", "cross.libsvm"}) {
    const auto fit = metamr(metamr::detail::text("pca ", file, " -k 2 --json --out model --test ", file), 2).json();
    CHECK(fit["solver"] == "covariance");
    CHECK(fit["converged"] == true);
    check_near(fit["variances"], {50.0 / 3, 12.5 / 3});
    check_near(fit["mean"], {10, 20});
    check_near(fit["components"][0], {0.6, 0.8});
    check_near(fit["components"][1], {0.8, -0.6});
    check_near(fit["test_explained"], {1});
    const auto lines = metamr("predict model " + file).lines();
    REQUIRE(lines.size() == 4);
    check_near(numbers_in(lines[1]), {-5, 0});
    check_near(numbers_in(lines[2]), {0, 2.5});
  }
  CHECK_THAT(metamr("pca cross.csv -k 1").out, contains("0.6, 0.8"));
  CHECK_THAT(metamr("pca cross.csv -k 1 --checkpoint saved").err, contains("no checkpoint is saved"));
  CHECK_THAT(metamr("pca cross.libsvm -k 1 --solver subspace --sync async").err, contains("ran under bsp"));
  check_fails(metamr("pca cross.csv -k 3", 2), 1, "k must be from 1 to 2");
  check_fails(metamr("pca cross.csv -k 0"), 2, "takes a whole number from 1");
}

TEST_CASE_METHOD(Terminal, "nmf reports its components, and predicts factors", "[factorisation]") {
  write("parts.csv", "a,b,c\n3,4,0\n6,8,0\n0,0,1\n");
  write("parts.libsvm", "0 1:3 2:4\n0 1:6 2:8\n0 3:1\n");
  for (const std::string file : {"parts.csv", "parts.libsvm"}) {
    const auto fit =
        metamr(metamr::detail::text("nmf ", file, " -k 1 --json --tol 1e-14 --out model --test ", file), 2).json();
    CHECK(fit["converged"] == true);
    check_near(fit["error"], {1});
    check_near(fit["test_relative_error"], {1 / std::sqrt(126.0)});
    const double scale = fit["components"][0][0].get<double>() / 3;
    check_near(fit["components"][0], {3 * scale, 4 * scale, 0}, 1e-6);
    const auto lines = metamr("predict model " + file).lines();
    REQUIRE(lines.size() == 3);
    check_near(numbers_in(lines[1]), {2 / scale}, 1e-5);
  }
  CHECK_THAT(metamr("nmf parts.csv -k 2 --l1 100").err, contains("2 of 2 components are all zeros"));
  CHECK(metamr("nmf parts.csv -k 2 --restarts 3 --log trace").status == 0);
  CHECK(shell("grep -c ^1, trace").out == "3\n");

  write("negative.csv", "a,b\n1,2\n3,4\n5,-6\n");
  check_fails(metamr("nmf negative.csv -k 1", 2), 1, "row 2 (counting from 0): feature column 1 ('b') is negative");
  check_fails(metamr("nmf parts.csv -k 1 --solver subspace --sync async"), 2, "bsp|fsp");
}

TEST_CASE_METHOD(Terminal, "pca and nmf resume on another count of ranks", "[factorisation]") {
  std::string rows;
  for (int cell = 0; cell < 30 * 40; ++cell) rows += std::to_string(cell * cell % 97) + (cell % 40 == 39 ? "\n" : ",");
  write("wide.csv", rows);
  for (const std::string job : {"pca", "nmf"}) {
    const std::string line = job + " wide.csv --no-header -k 2 --json ";
    const auto unbroken = metamr(line).json();
    CHECK(metamr(metamr::detail::text(line, "--max-rounds 3 --partition round-robin --checkpoint ", job), 2)
              .json()["converged"] == false);
    const auto resumed = metamr(metamr::detail::text(line, "--resume --checkpoint ", job)).json();
    CHECK(resumed["resumed_rounds"] == 3);
    CHECK(resumed["rounds"] == unbroken["rounds"]);
    check_near(resumed["components"][1], unbroken["components"][1], 1e-7);
  }
}

}  // namespace
}  // namespace test
