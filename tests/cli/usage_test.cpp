#include <utility>

#include "cli/command.hpp"

namespace test {
namespace {

const std::string line_data = "1,3\n2,5\n3,7\n";

TEST_CASE_METHOD(Terminal, "help and version are printed once", "[usage]") {
  const auto version = metamr("--version", 2).lines();
  REQUIRE(version.size() == 1);
  CHECK(version[0].starts_with("metamr "));
  CHECK_THAT(metamr("--help").out, contains("linreg") && contains("predict") && contains("generate"));
  const Outcome help = metamr("linreg --help");
  CHECK(help.status == 0);
  CHECK_THAT(help.out, contains("--solver direct|gd|sgd") && contains("--test-labels"));
}

TEST_CASE_METHOD(Terminal, "a job's help offers only the policies that it takes", "[usage]") {
  CHECK_THAT(metamr("gmm --help").out, contains("--sync bsp|fsp|async") && contains("--interval") &&
                                           contains("--min-ready") && contains("--migrate"));
  CHECK_THAT(metamr("kmeans --help").out, contains("--sync bsp|fsp") && contains("--migrate") && !contains("async"));
  CHECK_THAT(metamr("cnn --help").out, contains("--sync bsp|fsp") && !contains("--migrate") && !contains("async"));
  CHECK_THAT(metamr("admm --help").out, contains("--sync bsp|async") && contains("--min-ready") && !contains("fsp"));
  check_fails(metamr("cnn data.csv --sync ssp"), 2, "--sync takes bsp|fsp, not 'ssp'");
}

TEST_CASE_METHOD(Terminal, "wrong usage has status 2 and names the mistake", "[usage]") {
  for (const auto& [arguments, message] : std::vector<std::pair<std::string, std::string>>{
           {"", "name a subcommand"},
           {"fit data.csv", "fit"},
           {"linreg", "FILE is required"},
           {"linreg data.csv --sover gd", "--sover"},
           {"linreg data.csv --solver newton", "--solver takes direct|gd|sgd, not 'newton'"},
           {"linreg data.csv --l2 -1", "--l2 takes a number from 0 up"},
           {"linreg data.csv --tol nan", "--tol takes a number"},
           {"linreg data.csv --max-rounds 1.5", "--max-rounds takes a whole number"},
           {"linreg data.csv --seed -1", "--seed takes a whole number"},
           {"linreg data.csv --sync ssp", "--sync takes bsp|fsp|async"},
           {"linreg data.csv --gpu-memory 8", "--gpu-memory takes a size such as"},
           {"linreg data.csv --gpu-memory 0G", "--gpu-memory takes a size such as"},
           {"linreg data.csv --out ''", "--out"},
           {"linreg data.csv --target 0 --labels y.csv", "excludes"},
           {"linreg data.csv --test-labels y.csv", "requires --test"},
           {"linreg data.csv --resume", "--resume requires --checkpoint"},
           {"linreg data.csv --checkpoint-every 5", "--checkpoint-every requires --checkpoint"},
           {"linreg data.csv --checkpoint c --checkpoint-every 0", "--checkpoint-every takes a whole number from 1"},
           {"generate spirals", "not 'spirals'"},
           {"generate blobs --rows 0", "--rows takes a whole number from 1"},
       }) {
    INFO(arguments);
    check_fails(metamr(arguments), 2, message);
  }
}

TEST_CASE_METHOD(Terminal, "ranks with wrong or differing command lines end together", "[usage]") {
  write("data.csv", line_data);
  check_fails(metamr("linreg", 3), 2, "FILE is required");
  check_fails(metamr("info : -n 1 \"$METAMR\" info --device tpu", 2), 2, "rank 2: --device takes auto|cpu|cuda");
  check_fails(metamr("linreg data.csv : -n 1 \"$METAMR\" linreg data.csv --l2 1", 2), 2, "ranks may differ only in");
}

TEST_CASE_METHOD(Terminal, "without a visible GPU, auto runs on the CPU and says so, and cuda is an error", "[usage]") {
  write("data.csv", line_data);
  const std::string hidden = "CUDA_VISIBLE_DEVICES=-1 MPIR_CVAR_ENABLE_GPU=0 ";
  const Outcome automatic = shell(hidden + "\"$METAMR\" linreg data.csv --json");
  CHECK(automatic.json().at("device") == "cpu");
  CHECK_THAT(automatic.err, contains("running on the CPU"));
  CHECK_THAT(metamr("linreg data.csv --device cpu").err, !contains("running on the CPU"));

  check_fails(shell(hidden + "\"$METAMR\" linreg data.csv --device cuda"), 1, "error: cannot run on a GPU");
  const Outcome one_rank =
      shell(hidden + R"($MPIEXEC -n 2 "$METAMR" info --device cpu : -n 1 "$METAMR" info --device cuda)");
  check_fails(one_rank, 1, "error: cannot run on a GPU");
  CHECK_THAT(one_rank.err, contains("rank 2 of 3"));
}

TEST_CASE_METHOD(Terminal, "ranks may differ in their device, and info shows each", "[usage]") {
  write("data.csv", line_data);
  const auto run = [&](const std::string& arguments) {
    return metamr(arguments + " --device cpu --threads 3 : -n 1 \"$METAMR\" " + arguments +
                      " --device-path staged --gpu-memory 1.5GiB",
                  2);
  };
  const auto info = run("info --json").json();
  const std::string device = info.at("devices").empty() ? "cpu" : "mixed";
  CHECK(info.at("device") == device);
  CHECK(info.at("mpi_takes_device_buffers").is_boolean());
  REQUIRE(info.at("each_rank").size() == 3);
  CHECK_THAT(info["each_rank"][1].at("leaf").get<std::string>(), contains("CPU, 3 threads"));

  const std::string text = run("info").out;
  CHECK_THAT(text, contains(info.at("mpi_library")));
  for (const char* key : {"host", "leaf", "path"}) CHECK_THAT(text, contains(info["each_rank"][2].at(key)));

  const auto fit = run("linreg data.csv --json").json();
  CHECK(fit.at("device") == device);
  check_near(fit.at("coef"), {2});
}

}  // namespace
}  // namespace test
