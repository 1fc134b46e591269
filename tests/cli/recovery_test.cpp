#include <algorithm>
#include <chrono>
#include <csignal>
#include <functional>
#include <iostream>
#include <thread>

#include "cli/command.hpp"
#include "metamr/core/random.hpp"

namespace test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// Runs jobs that save in `saved` and log to `log`, and signals their processes.
class Recovery : public Terminal {
 protected:
  Recovery() { REQUIRE(metamr("generate classes --rows 60 --columns 3 --noise 9 --out data.csv").status == 0); }

  /// Starts the job with a save in every round. Each rank notes its process number, and the result is the launcher's.
  pid_t launch(const std::string& job, int ranks) const {
    for (const char* name : {"saved", "log"}) fs::remove(*this / name);
    write("rank.sh", "echo $$ >pid$1; exec \"$METAMR\" " + job + " --checkpoint saved --checkpoint-every 1 --log log");
    std::string line = ranks == 1 ? "exec sh rank.sh 0" : "exec $MPIEXEC -n 1 sh rank.sh 0";
    for (int rank = 1; rank < ranks; ++rank) line += " : -n 1 sh rank.sh " + std::to_string(rank);
    return start(line);
  }

  pid_t process_of(int rank) const { return std::stoi(content_of(*this / ("pid" + std::to_string(rank)))); }

  /// Returns whether the condition came true while the launcher still ran.
  static bool wait_until(pid_t launcher, const std::function<bool()>& condition) {
    while (is_running(launcher)) {
      if (condition()) return true;
      std::this_thread::sleep_for(20us);
    }
    return false;
  }

  long logged_rounds() const { return std::max<long>(std::ranges::count(content_of(*this / "log"), '\n') - 1, 0); }

  /// The log's column of round numbers.
  std::string logged_numbers() const { return shell("sed 1d log | cut -d, -f1 | xargs").out; }

  long temporary_files() const {
    const auto is_temporary = [](const fs::directory_entry& entry) { return entry.path().extension() == ".tmp"; };
    return std::count_if(fs::directory_iterator{path()}, {}, is_temporary);
  }

  std::string model_of(const std::string& job, int ranks) const {
    const Outcome outcome = metamr(job + " --out model --log log", ranks);
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    return content_of(*this / "model");
  }
};

const std::string network = "cnn data.csv --threads 1 --layers 'dense 4, dropout 0.1, dense' --batch 16";

TEST_CASE_METHOD(Recovery, "a restart script starts, goes on and ends with one command line", "[recovery]") {
  const std::string job = "linreg data.csv --solver gd";
  const std::string restart = job + " --checkpoint saved --resume";
  const std::string unbroken = model_of(job, 1);
  const long rounds = logged_rounds();
  CHECK_THAT(metamr(restart + " --max-rounds 2 --log log").err,
             contains("no checkpoint saved yet: starting from the beginning"));
  fs::copy(*this / "saved", *this / "copy");

  CHECK(model_of(restart, 1) == unbroken);
  CHECK(logged_rounds() == rounds);
  const std::string log = content_of(*this / "log");

  check_fails(metamr(job + " --checkpoint saved --log log", 2), 1, "the checkpoint saved exists already");
  check_fails(metamr(restart + " --l2 1 --log log", 2), 1, "cannot resume from saved: its 'l2' is 0, not 1");
  check_fails(metamr(restart + " --out saved"), 1, "writing saved would overwrite saved");
  check_fails(metamr("kmeans data.csv -k 2 --checkpoint data.csv"), 1, "writing data.csv would overwrite data.csv");
  CHECK(content_of(*this / "log") == log);
  CHECK(model_of(restart, 1) == unbroken);
  CHECK(content_of(*this / "log") == log);

  const auto elsewhere = metamr(job + " --checkpoint copy --resume --device cpu --json", 3).json();
  CHECK(elsewhere.at("resumed_rounds") == 2);
  const Outcome direct = metamr("linreg data.csv --checkpoint none --json");
  check_near(elsewhere.at("coef"), direct.json().at("coef"));
  CHECK_THAT(direct.err, contains("no checkpoint is saved"));
}

TEST_CASE_METHOD(Recovery, "a resumed run's log has each round once", "[recovery]") {
  const std::string job = network + " --checkpoint saved --resume --log log --epochs ";
  REQUIRE(metamr(job + "3").status == 0);
  const std::string first = content_of(*this / "log");
  write("log", first + "4,1,1,1\n5,1,1,1\n6,0.");  // as a kill leaves it
  REQUIRE(metamr(job + "6").status == 0);
  CHECK(logged_numbers() == "1 2 3 4 5 6\n");
  CHECK(content_of(*this / "log").starts_with(first));
  CHECK_THAT(content_of(*this / "log"), !contains(",1,1,1"));

  const std::string restarts = "kmeans data.csv -k 6 --restarts 3 --init random --tol 0 --log log";
  const auto objectives = [&](const std::string& options) {
    REQUIRE(metamr(restarts + options).status == 0);
    return shell("cut -d, -f1,2 log").out;
  };
  const std::string unbroken = objectives("");
  CHECK(objectives(" --checkpoint starts --resume --max-rounds 2") != unbroken);
  CHECK(objectives(" --checkpoint starts --resume") == unbroken);
}

TEST_CASE_METHOD(Recovery, "a time limit ends a long load, and leaves the outputs as they were", "[recovery]") {
  const std::string model = model_of("linreg data.csv --solver gd", 1);
  const std::string log = content_of(*this / "log");
  shell("yes 1,2,3 | head -n 4000000 >rows.csv");
  const std::string job = "linreg $(yes rows.csv | head -n 500) --device cpu --threads 1 --out model --log log";
  for (const int ranks : {1, 2}) {
    check_fails(metamr(job + " --max-seconds 0", ranks), 1, "time limit of 0 s ran out while the data was loading");
    CHECK(content_of(*this / "model") == model);
    CHECK(content_of(*this / "log") == log);
  }
  CHECK(temporary_files() == 0);
}

TEST_CASE_METHOD(Recovery, "without a checkpoint, a signal says that nothing was saved", "[recovery]") {
  const std::string job = "\"$METAMR\" " + network + " --epochs 100000000 --out model --log log";
  for (const std::string launcher : {"exec ", "exec $MPIEXEC -n 1 ", "exec $MPIEXEC -n 2 "}) {
    fs::remove(*this / "log");
    const pid_t process = start(launcher + job);
    REQUIRE(wait_until(process, [&] { return logged_rounds() >= 1; }));
    kill(process, SIGTERM);
    const Outcome stopped = finish(process);
    CHECK(stopped.status != 0);
    CHECK_FALSE(fs::exists(*this / "model"));
    const bool drops_messages =
        launcher != "exec " && shell("$MPIEXEC --version").out.find("HYDRA") == std::string::npos;
    if (!drops_messages) CHECK_THAT(stopped.err, contains("stopped by SIGTERM; nothing was saved"));
  }
}

TEST_CASE_METHOD(Recovery, "SIGINT and SIGTERM save first, sent to one rank or to the launcher", "[recovery]") {
  constexpr int launcher_itself = -1;
  const std::string job = network + " --schedule constant --epochs ";
  for (const auto& [number, ranks, target] :
       {std::tuple{SIGINT, 1, 0}, {SIGTERM, 2, 1}, {SIGTERM, 2, launcher_itself}}) {
    fs::remove(*this / "model");
    const pid_t launcher = launch(job + "100000000 --out model", ranks);
    REQUIRE(wait_until(launcher, [&] { return logged_rounds() >= 2; }));
    kill(target == launcher_itself ? launcher : process_of(target), number);
    const Outcome stopped = finish(launcher);
    CHECK(stopped.out.find("loss") == std::string::npos);
    CHECK_FALSE(fs::exists(*this / "model"));
    CHECK(stopped.status != 0);
    if (target != launcher_itself) {  // a launcher that is signalled has its own status, and may drop what ranks print
      CHECK(stopped.status == 128 + number);
      CHECK_THAT(stopped.err,
                 contains(number == SIGINT ? "stopped by SIGINT" : "stopped by SIGTERM and saved in saved"));
    }
    const long epochs = logged_rounds() + 2;
    const std::string longer = job + std::to_string(epochs);
    const std::string resumed = model_of(longer + " --checkpoint saved --resume", ranks);
    CHECK(logged_rounds() == epochs);
    CHECK(resumed == model_of(longer, ranks));
  }
}

TEST_CASE_METHOD(Recovery, "--stall-seconds ends a run whose rank has stopped, and names it", "[recovery]") {
  const std::string job = network + " --schedule constant --stall-seconds 2 --epochs ";
  const pid_t launcher = launch(job + "100000000", 3);
  REQUIRE(wait_until(launcher, [&] { return logged_rounds() >= 2; }));
  kill(process_of(0), SIGSTOP);
  check_fails(finish(launcher), 1, "error: rank 0 has been awaited for 2 s");
  CHECK(metamr(job + std::to_string(logged_rounds() + 2) + " --checkpoint saved --resume --json", 3)
            .json()
            .at("resumed_rounds") > 0);
}

TEST_CASE_METHOD(Recovery, "a signal does not wait for the end of a long epoch", "[recovery]") {
  REQUIRE(metamr("generate classes --rows 200000 --columns 1 --out long.npy").status == 0);
  const pid_t launcher = launch("cnn long.npy --layers 'dense 300, relu, dense 300, dense' --batch 1 --epochs 1", 2);
  REQUIRE(wait_until(launcher, [&] { return fs::exists(*this / "saved"); }));
  const std::string at_start = content_of(*this / "saved");
  std::this_thread::sleep_for(300ms);
  kill(process_of(1), SIGTERM);
  CHECK(finish(launcher).status == 128 + SIGTERM);
  CHECK(logged_rounds() == 0);
  CHECK((content_of(*this / "saved") != at_start));
}

TEST_CASE_METHOD(Recovery, "a signal saves even if nobody reads the progress lines", "[recovery]") {
  const pid_t alone = start("mkfifo full; exec 3<>full; dd if=/dev/zero of=full oflag=nonblock; exec \"$METAMR\" " +
                            network + " --device cpu --checkpoint saved --checkpoint-every 100 2>full");
  REQUIRE(wait_until(alone, [&] { return fs::exists(*this / "saved"); }));
  const std::string at_start = content_of(*this / "saved");
  std::this_thread::sleep_for(300ms);
  kill(alone, SIGTERM);
  const auto deadline = std::chrono::steady_clock::now() + 20s;
  const auto has_saved = [&] { return content_of(*this / "saved") != at_start; };
  wait_until(alone, [&] { return has_saved() || std::chrono::steady_clock::now() > deadline; });
  CHECK(has_saved());
  kill(alone, SIGKILL);
  finish(alone);
}

// METAMR_TEST_KILLS sets the count.
TEST_CASE_METHOD(Recovery, "a rank that is killed at any moment costs at most a round", "[recovery][kills]") {
  constexpr int ranks = 2;
  const char* const count = std::getenv("METAMR_TEST_KILLS");
  const int wanted = count != nullptr ? std::stoi(count) : 4;
  const std::vector<std::string> jobs{"kmeans data.csv --threads 1 -k 6 --restarts 8 --init random --tol 0",
                                      network + " --epochs 30", "linreg data.csv --threads 1 --solver sgd --batch 30"};
  std::vector<std::pair<std::string, long>> unbroken;
  for (const std::string& job : jobs) {
    const std::string model = model_of(job, ranks);
    unbroken.emplace_back(model, logged_rounds());
  }

  int kills = 0;
  int within_writes = 0;
  for (std::uint64_t trial = 0; kills < wanted; ++trial) {
    REQUIRE(trial < 10U * wanted);  // a run may end before its kill
    const std::string& job = jobs[trial % jobs.size()];
    const auto& [model, rounds] = unbroken[trial % jobs.size()];
    const auto draw = [&](int which, long end) { return static_cast<long>(metamr::random_bits(trial, which) % end); };
    const long after = 1 + draw(0, rounds / 2);
    const bool aims_at_write = trial % 2 == 0;
    INFO("trial " << trial << ": " << job);

    const pid_t launcher = launch(job, ranks);
    bool runs = wait_until(launcher, [&] { return logged_rounds() >= after; });
    const pid_t victim = process_of(aims_at_write ? 0 : static_cast<int>(draw(1, ranks)));
    std::this_thread::sleep_for(std::chrono::microseconds{draw(2, 2000)});
    runs = runs && wait_until(launcher, [&] { return !aims_at_write || temporary_files() > 0; });
    if (runs) kill(victim, SIGKILL);
    if (finish(launcher).status == 0) continue;
    REQUIRE(runs);
    ++kills;
    within_writes += temporary_files() > 0 ? 1 : 0;

    const long before = logged_rounds();
    const std::string lines = content_of(*this / "log");
    CHECK((model_of(job + " --checkpoint saved --resume", ranks) == model));
    CHECK(logged_rounds() == rounds);
    const std::string all = content_of(*this / "log");
    CHECK(std::count(lines.begin(), std::ranges::mismatch(lines, all).in1, '\n') >= before);  // the header counts
    CHECK(temporary_files() == 0);
  }
  std::cout << kills << " kills, " << within_writes << " of them within a write\n";
}

}  // namespace
}  // namespace test
