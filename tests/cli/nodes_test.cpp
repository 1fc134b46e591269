#include <cmath>

#include "cli/command.hpp"

// These run under scripts/nodes.

namespace test {
namespace {

/// A rank that hangs at its end fails the test.
Outcome on_nodes(const Terminal& terminal, const std::string& arguments) {
  return terminal.shell("timeout 60 $ON_NODES \"$METAMR\" " + arguments + " --device cpu --threads 1");
}

TEST_CASE_METHOD(Terminal, "on three nodes, the main jobs reach one rank's optimum under each policy", "[.][nodes]") {
  REQUIRE(metamr("generate classes --rows 600 --columns 4 --noise 9 --out data.csv").status == 0);
  REQUIRE(metamr("generate blobs --rows 600 --columns 4 --out blobs.csv").status == 0);
  struct Job {
    std::string arguments;
    const char* objective;
    std::vector<std::string> policies;
  };
  for (const Job& job : std::vector<Job>{{"linreg data.csv --solver gd", "objective", {"bsp", "fsp", "async"}},
                                         {"logreg data.csv --l2 1", "objective", {"bsp", "fsp", "async"}},
                                         {"admm data.csv --l1 1", "objective", {"bsp", "async"}},
                                         {"kmeans blobs.csv -k 3", "inertia", {"bsp", "fsp"}},
                                         {"gmm blobs.csv -k 3", "objective", {"bsp", "fsp", "async"}}}) {
    const double alone = metamr(job.arguments + " --json --device cpu").json().at(job.objective);
    for (const std::string& policy : job.policies) {
      INFO(job.arguments << " under " << policy);
      const nlohmann::json result = on_nodes(*this, job.arguments + " --json --sync " + policy).json();
      CHECK(result.at("ranks") == 3);
      CHECK(result.at("converged") == true);
      check_near(result.at(job.objective), {alone}, 1e-4 * std::abs(alone));
    }
  }
}

TEST_CASE_METHOD(Terminal, "three nodes have a rank each, and predict what one does", "[.][nodes]") {
  CHECK(on_nodes(*this, "info --json").json().at("each_rank").at(2).at("host") == "node3");
  REQUIRE(metamr("generate blobs --rows 20000 --columns 2 --out blobs.npy").status == 0);
  REQUIRE(metamr("kmeans blobs.npy -k 3 --out model --labels-out labels.csv --device cpu").status == 0);
  const Outcome predicted = on_nodes(*this, "predict model blobs.npy");
  CHECK(predicted.status == 0);
  CHECK((predicted.out == content_of(*this / "labels.csv")));
}

}  // namespace
}  // namespace test
