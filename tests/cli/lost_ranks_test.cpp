#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <csignal>
#include <functional>
#include <thread>

#include "cli/command.hpp"

// The cases tagged [ulfm] run under scripts/ulfm.

namespace test {
namespace {

/// Runs jobs whose model goes to a pipe. Nobody reads that before the kills, so no job can end ahead of them.
class Kills : public Terminal {
 protected:
  Kills() {
    REQUIRE(alone("generate classes --rows 600 --columns 6 --noise 9 --out data.csv").status == 0);
    REQUIRE(mkfifo((*this / "pipe").c_str(), S_IRUSR | S_IWUSR) == 0);
  }

  /// On one rank. Open MPI starts that sooner with a launcher.
  Outcome alone(const std::string& job) const { return shell("${WITH_ULFM:+$WITH_ULFM -n 1} \"$METAMR\" " + job); }

  void launch(const std::string& launcher, int ranks, const std::string& job) {
    shell("rm -f log saved labels.csv pid*");
    write("rank.sh",
          "echo $$ >pid$1; exec \"$METAMR\" " + job + " --device cpu --threads 1 --json --log log --out pipe");
    std::string line = "exec " + launcher + " -n 1 sh rank.sh 0";
    for (int rank = 1; rank < ranks; ++rank) line += " : -n 1 sh rank.sh " + std::to_string(rank);
    launcher_ = start(line);
  }

  void kill_when(int rank, const std::function<bool()>& condition) const {
    while (is_running(launcher_) && !condition()) std::this_thread::sleep_for(std::chrono::microseconds{200});
    INFO(content_of(*this / ".err"));
    REQUIRE(is_running(launcher_));
    REQUIRE(kill(std::stoi(content_of(*this / ("pid" + std::to_string(rank)))), SIGKILL) == 0);
  }

  Outcome release() const {
    const int pipe = open((*this / "pipe").c_str(), O_RDWR);
    Outcome outcome = finish(launcher_);
    close(pipe);
    return outcome;
  }

  std::function<bool()> has_logged(long rounds) const {
    return [this, rounds] { return std::ranges::count(content_of(*this / "log"), '\n') > rounds; };
  }

  std::string round_numbers() const { return shell("sed 1d log | cut -d, -f1 | xargs").out; }

  /// For the objective, the log and the labels.
  nlohmann::json unbroken(const std::string& job) const { return alone(job + " --device cpu --json --log log").json(); }

  static void check_same(const nlohmann::json& objective, double expected) {
    check_near(objective, {expected}, 1e-6 * std::abs(expected));
  }

 private:
  pid_t launcher_ = 0;
};

TEST_CASE_METHOD(Kills, "logreg outlives rank 0 and then another, and leaves a whole checkpoint", "[.][ulfm]") {
  const std::string job = "logreg data.csv --l2 1";
  const double expected = unbroken(job).at("objective");
  const std::string saving = " --checkpoint saved --checkpoint-every 1";
  launch("$WITH_ULFM", 4, job + saving + " --force --speeds 1,2,3,4 --slow 3:2");
  kill_when(0, has_logged(3));
  kill_when(2, [&] { return content_of(*this / ".err").find("rank 0 was lost") != std::string::npos; });
  const Outcome outcome = release();
  const nlohmann::json fit = outcome.json();
  CHECK(fit.at("lost_ranks") == nlohmann::json{0, 2});
  CHECK(fit.at("ranks") == 2);
  CHECK(fit.at("resumed_rounds") >= 2);
  CHECK(fit.at("converged") == true);
  check_same(fit.at("objective"), expected);
  CHECK_THAT(outcome.err, contains("ranks 0, 2 were lost: going on with 2 ranks"));
  CHECK(alone(job + saving + " --resume --device cpu --json").json().at("resumed_rounds") == fit.at("rounds"));
}

TEST_CASE_METHOD(Kills, "kmeans outlives a rank in a later restart, and logs each round once", "[.][ulfm]") {
  const std::string job = "kmeans data.csv -k 8 --restarts 3 --tol 0 --labels-out labels.csv";
  const double expected = unbroken(job).at("inertia");
  const std::string rounds = round_numbers();
  const std::string labels = content_of(*this / "labels.csv");
  launch("$WITH_ULFM", 3, job);
  kill_when(1, has_logged(std::ranges::count(rounds, ' ') * 2 / 3));
  const nlohmann::json fit = release().json();
  CHECK(fit.at("lost_ranks") == nlohmann::json::array({1}));
  check_same(fit.at("inertia"), expected);
  CHECK(round_numbers() == rounds);
  CHECK(content_of(*this / "labels.csv") == labels);
}

TEST_CASE_METHOD(Kills, "gmm outlives rank 0 before its first round, and after its last", "[.][ulfm]") {
  const std::string job = "gmm data.csv -k 2 --max-rounds 20 --test data.csv";
  const nlohmann::json expected = unbroken(job);
  for (const long rounds : {0L, expected.at("rounds").get<long>()}) {
    launch("$WITH_ULFM", 3, job);
    kill_when(0, has_logged(rounds));
    const nlohmann::json fit = release().json();
    CHECK(fit.at("lost_ranks") == nlohmann::json::array({0}));
    for (const char* key : {"objective", "test_objective"}) check_same(fit.at(key), expected.at(key));
  }
}

TEST_CASE_METHOD(Kills, "a fit that must run again after its time limit gets all its rounds", "[.][ulfm]") {
  write("parts.csv", "1,2,7\n4,1,2\n3,9,1\n8,2,5\n2,6,6\n5,5,1\n");
  launch("$WITH_ULFM", 3, "nmf parts.csv -k 2 --max-rounds 5 --tol 0 --max-seconds 3");
  kill_when(1, [&] {
    if (!has_logged(0)()) return false;
    std::this_thread::sleep_for(std::chrono::seconds{4});
    return true;
  });
  const nlohmann::json fit = release().json();
  CHECK(fit.at("lost_ranks") == nlohmann::json::array({1}));
  CHECK(fit.at("rounds") == 5);
}

TEST_CASE_METHOD(Kills, "without ULFM a killed rank ends the job, whose checkpoint stands", "[recovery][kills]") {
  const std::string job = "logreg data.csv --l2 1 --checkpoint saved --checkpoint-every 1";
  launch("$MPIEXEC", 3, job);
  kill_when(1, has_logged(3));
  const Outcome killed = release();
  CHECK(killed.status != 0);
  CHECK_THAT(killed.out, !contains("objective"));
  const nlohmann::json resumed = alone(job + " --resume --device cpu --json").json();
  CHECK(resumed.at("resumed_rounds") >= 2);
  CHECK(resumed.at("lost_ranks").empty());
  check_same(resumed.at("objective"), unbroken("logreg data.csv --l2 1").at("objective"));
}

}  // namespace
}  // namespace test
