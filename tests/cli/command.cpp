#include "cli/command.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace test {
namespace {

std::vector<std::string> child_environment() {
  std::vector<std::string> variables{"METAMR=" METAMR_COMMAND, "MPIEXEC=" METAMR_MPIEXEC};
  for (char** variable = environ; *variable != nullptr; ++variable) variables.emplace_back(*variable);
  return variables;
}

/// Taken before this program starts MPI, which adds variables that would tie a child to it.
const std::vector<std::string> environment = child_environment();

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

}  // namespace

nlohmann::json Outcome::json() const {
  INFO(err);
  REQUIRE(status == 0);
  return nlohmann::json::parse(out);
}

std::vector<std::string> Outcome::lines() const {
  INFO(err);
  REQUIRE(status == 0);
  std::vector<std::string> all;
  std::istringstream text{out};
  for (std::string line; std::getline(text, line);) all.push_back(line);
  return all;
}

Outcome Terminal::shell(const std::string& line) const { return finish(start(line)); }

pid_t Terminal::start(const std::string& line) const {
  std::vector<std::string> words{"sh", "-c", "cd \"$0\" && { " + line + "; } </dev/null >.out 2>.err", path()};
  std::vector<std::string> variables = environment;
  pid_t child = 0;
  REQUIRE(posix_spawnp(&child, "sh", nullptr, nullptr, pointers_to(words).data(), pointers_to(variables).data()) == 0);
  return child;
}

bool Terminal::is_running(pid_t child) {
  siginfo_t ending{};
  return waitid(P_PID, child, &ending, WEXITED | WNOHANG | WNOWAIT) == 0 && ending.si_pid == 0;
}

Outcome Terminal::finish(pid_t child) const {
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, content_of(*this / ".out"), content_of(*this / ".err")};
}

Outcome Terminal::metamr(const std::string& arguments, int ranks) const {
  return shell((ranks > 1 ? "$MPIEXEC -n " + std::to_string(ranks) : "") + " \"$METAMR\" " + arguments);
}

void check_fails(const Outcome& outcome, int status, const std::string& message) {
  INFO(outcome.err);
  CHECK(outcome.status == status);
  CHECK_THAT(outcome.err, contains(message));
  CHECK(outcome.err.find(message) == outcome.err.rfind(message));
  CHECK(outcome.out.empty());
}

void check_near(const nlohmann::json& values, const std::vector<double>& expected, double tolerance) {
  const std::vector<double> actual = values.is_array() ? values : nlohmann::json::array({values});
  REQUIRE(actual.size() == expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) CHECK_THAT(actual[i], WithinAbs(expected[i], tolerance));
}

}  // namespace test
