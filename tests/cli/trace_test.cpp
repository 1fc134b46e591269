#include <map>

#include "cli/command.hpp"

namespace test {
namespace {

TEST_CASE_METHOD(Terminal, "a trace has each rank's rounds, and replaces only another trace", "[outputs]") {
  REQUIRE(metamr("generate blobs --rows 300 --columns 2 --out blobs.csv").status == 0);
  const std::string job = "kmeans blobs.csv -k 9 --init first --max-rounds 3 --json --trace ";
  REQUIRE(metamr(job + "run.json").status == 0);
  const int rounds = metamr(job + "run.json --checkpoint saved", 2).json().at("rounds");
  const nlohmann::json trace = nlohmann::json::parse(content_of(*this / "run.json"));
  for (const int rank : {0, 1}) {
    std::map<std::string, int> counts;
    for (const nlohmann::json& event : trace.at("traceEvents")) {
      if (event.at("pid") != rank || event.at("ph") != "X") continue;
      counts[event.at("name")] += event.at("ts") >= 0 && event.at("dur") > 0 ? 1 : 0;
    }
    for (const char* name : {"round", "map", "exchange", "wait", "update"}) CHECK(counts[name] >= rounds);
    CHECK(counts["save"] > 0);
  }
  write("other.json", "{}");
  check_fails(metamr(job + "other.json"), 1, "is no trace");
  check_fails(metamr(job + "blobs.csv"), 1, "would overwrite");
}

}  // namespace
}  // namespace test
