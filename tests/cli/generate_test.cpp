#include <cmath>

#include "cli/command.hpp"

namespace test {
namespace {

TEST_CASE_METHOD(Terminal, "the bytes depend on the seed, and not on ranks or threads", "[generate]") {
  // The .npy file takes one rank more than one turn.
  for (const std::string what :
       {"generate linear --rows 110000 --out data.npy", "generate classes --rows 101 --out data.csv"}) {
    const std::string path = *this / what.substr(what.rfind(' ') + 1);
    const auto bytes = [&](const std::string& options, int ranks) {
      REQUIRE(metamr(what + options, ranks).status == 0);
      return content_of(path);
    };
    const std::string alone = bytes(" --threads 1", 1);
    CHECK((bytes(" --threads 2", 3) == alone));
    CHECK((bytes(" --seed 1", 1) != alone));
  }
}

TEST_CASE_METHOD(Terminal, "a fit recovers the generated coefficients from either format", "[generate]") {
  for (const std::string file : {"data.csv", "data.npy"}) {
    const auto truth = metamr("generate regression --rows 4000 --columns 3 --dtype f32 --json --out " + file).json();
    const auto fit = metamr("linreg --json " + file).json();
    CHECK(fit.at("rows") == 4000);
    CHECK(fit.at("dtype") == (file == "data.npy" ? "f32" : "f64"));
    check_near(fit.at("coef"), truth.at("coef"), 0.01);
    check_near(fit.at("intercept"), {truth.at("intercept").get<double>()}, 0.01);
    check_near(std::sqrt(2 * fit.at("objective").get<double>()), {0.1}, 0.005);
  }
}

TEST_CASE_METHOD(Terminal, "classes are blobs with their centre's number", "[generate]") {
  const std::string options = " --rows 30 --columns 2 -k 4 --noise 0";
  const auto centers = metamr("generate classes --no-header --json --out data.csv" + options).json().at("centers");
  const auto labelled = shell("cat data.csv").lines();
  const auto blobs = metamr("generate blobs" + options).lines();
  REQUIRE(labelled.size() == 30);
  CHECK(blobs.at(0) == "x0,x1");
  for (std::size_t row = 0; row < labelled.size(); ++row) {
    const auto label = std::stoul(labelled[row].substr(labelled[row].rfind(',') + 1));
    CHECK(labelled[row].starts_with(blobs.at(row + 1) + ","));
    CHECK(nlohmann::json::parse("[" + blobs.at(row + 1) + "]").dump() == centers.at(label).dump());
  }
}

TEST_CASE_METHOD(Terminal, "a closed pipe and an unknown format are errors", "[generate]") {
  const Outcome piped = shell("{ \"$METAMR\" generate linear --rows 100000; echo status $? >&2; } | head -n 1");
  CHECK_THAT(piped.err, contains("cannot write standard output: Broken pipe\nstatus 1"));
  check_fails(metamr("generate blobs --out data.npy.gz"), 1, "only .csv and .npy");
}

}  // namespace
}  // namespace test
