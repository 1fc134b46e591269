// test_release_files FIXTURES SCRATCH all|NAME,... COMMAND [LAUNCHER...]
// Gives the command the models and checkpoints that make_fixtures.sh saved, and compares with the answers that it kept.

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <nlohmann/json.hpp>
#include <sstream>
#include <stdexcept>

#include "check.hpp"

namespace release {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

struct Tolerances {
  double predicted;  ///< the same model, so only sums may round otherwise
  double restored;   ///< the columns' centres and scales are worked out again, and the state may be converted to others
  double optimum;    ///< ten times ADMM's tolerance, the widest of the jobs', as the way to the optimum may change
};

constexpr Tolerances for_f64{.predicted = 1e-12, .restored = 1e-9, .optimum = 1e-6};
constexpr Tolerances for_f32{.predicted = 1e-6, .restored = 1e-6, .optimum = 1e-6};

std::string in_quotes(const std::string& word) {
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? std::string{"'\\''"} : std::string{letter};
  return quoted + "' ";
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> pieces;
  std::istringstream stream{text};
  for (std::string piece; std::getline(stream, piece, separator);) pieces.push_back(piece);
  return pieces;
}

std::string content_of(const fs::path& path) {
  std::ifstream file{path};
  return {std::istreambuf_iterator<char>{file}, {}};
}

double objective_of(const Json& outcome) {
  return outcome.at(outcome.contains("objective") ? "objective" : outcome.contains("inertia") ? "inertia" : "loss");
}

/// A line holds numbers or a class label.
void check_line(const std::string& what, const std::string& actual, const std::string& expected, double tolerance) {
  if (!Json::accept('[' + expected + ']')) {
    check(what + ": " + actual + " is " + expected, actual == expected);
    return;
  }
  const auto numbers = [](const std::string& line) { return Json::parse('[' + line + ']').get<std::vector<double>>(); };
  check_all_near(what, numbers(actual), numbers(expected), tolerance);
}

/// Starts of shell lines.
struct Command {
  std::string predicting;
  std::string fitting;  ///< under the launcher
};

/// Returns its standard output, and throws if it fails.
std::string run(const std::string& command) {
  const std::string line = command + " --device cpu --threads 2 </dev/null >out.txt 2>err.txt";
  // NOLINTNEXTLINE(bugprone-command-processor): the command is run as its users run it
  if (std::system(line.c_str()) != 0) throw std::runtime_error{line + '\n' + content_of("err.txt")};
  return content_of("out.txt");
}

/// One line of the answers. Its checks write to the current folder.
class SavedFit {
 public:
  SavedFit(Command command, const fs::path& fixtures, const Json& answers)
      : command_(std::move(command)),
        answers_(answers),
        name_(answers.at("name").get<std::string>()),
        data_(in_quotes(fixtures / answers.at("data").get<std::string>())),
        model_(fixtures / (name_ + "_model_v1.safetensors")),
        checkpoint_(fixtures / (name_ + "_checkpoint_v1.safetensors")),
        tolerances_(answers.at("dtype") == "f32" ? for_f32 : for_f64) {}

  void check_model() const { check_predictions("the saved model", model_, tolerances_.predicted); }

  /// Without a further round, the model shows whether the state is read in the frame that it was written in.
  void check_resumes_in_place() const {
    const Json& saved = answers_.at("saved");
    const Json outcome = resume("--max-rounds " + saved.at("rounds").dump());
    check(name_ + ": no further round", outcome.at("rounds") == saved.at("rounds"));
    check_near(name_ + ": the restored objective", objective_of(outcome), objective_of(saved), tolerances_.restored);
    check_predictions("the restored model", "resumed.safetensors", tolerances_.restored);
  }

  void check_resumes_to_the_end() const {
    const Json& unbroken = answers_.at("final");
    const Json outcome = resume("");
    check(name_ + ": converges like an unbroken fit",
          outcome.at("converged") == true || unbroken.at("converged") == false);
    check_near(name_ + ": the final objective", objective_of(outcome) / objective_of(unbroken), 1, tolerances_.optimum);
    if (answers_.at("saved").at("converged") == true) {
      check_predictions("the finished model", "resumed.safetensors", tolerances_.restored);
    }
  }

 private:
  Json resume(const std::string& limit) const {
    fs::remove("resumed.safetensors");
    fs::copy_file(checkpoint_, "run.ckpt", fs::copy_options::overwrite_existing);
    fs::permissions("run.ckpt", fs::perms::owner_write, fs::perm_options::add);
    const std::string fit =
        answers_.at("job").get<std::string>() + ' ' + data_ + answers_.at("options").get<std::string>();
    Json outcome = Json::parse(
        run(command_.fitting + fit + " --checkpoint run.ckpt --resume --out resumed.safetensors --json " + limit));
    check(name_ + ": resumes the saved rounds", outcome.at("resumed_rounds") == answers_.at("saved").at("rounds"));
    return outcome;
  }

  void check_predictions(const std::string& what, const fs::path& model, double tolerance) const {
    constexpr std::size_t rows_per_answer = 8;
    for (const auto& [key, option] : {std::pair{"predictions", ""}, {"shares", "--shares"}}) {
      const std::vector<std::string> expected = answers_.at(key);
      if (expected.empty()) continue;
      const std::string subject = name_ + ": " + key + " of " + what;
      const std::vector<std::string> lines = split(run(command_.predicting + in_quotes(model) + data_ + option), '\n');
      check(subject + ": a line for each row", lines.size() == answers_.at("rows"));
      for (std::size_t i = 0; i < expected.size(); ++i) {
        check_line(subject, lines.at(i * rows_per_answer), expected[i], tolerance);
      }
    }
  }

  Command command_;
  const Json& answers_;
  std::string name_;
  std::string data_;
  fs::path model_;
  fs::path checkpoint_;
  Tolerances tolerances_;
};

void check_fit(const Command& command, const fs::path& fixtures, const Json& answers) try {
  const SavedFit fit{command, fixtures, answers};
  fit.check_model();
  fit.check_resumes_in_place();
  fit.check_resumes_to_the_end();
} catch (const std::exception& error) {
  check(answers.at("name").get<std::string>() + ": " + error.what(), false);
}

void check_fits(const std::vector<std::string>& arguments) {
  const fs::path fixtures = fs::absolute(arguments.at(0));
  fs::create_directories(arguments.at(1));
  fs::current_path(arguments.at(1));
  const bool tries_all = arguments.at(2) == "all";
  const std::vector<std::string> names = split(arguments.at(2), ',');
  std::string launcher;
  for (std::size_t i = 4; i < arguments.size(); ++i) launcher += in_quotes(arguments[i]);
  const std::string metamr = in_quotes(arguments.at(3));
  const Command command{.predicting = metamr + "predict ", .fitting = launcher + metamr};

  std::size_t tried = 0;
  for (const std::string& line : split(content_of(fixtures / "answers_v1.jsonl"), '\n')) {
    const Json answers = Json::parse(line);
    if (!tries_all && std::ranges::count(names, answers.at("name").get<std::string>()) == 0) continue;
    check_fit(command, fixtures, answers);
    ++tried;
  }
  check("the fits that were asked for have answers", tried >= names.size());
  std::cout << "tried " << tried << " fits\n";
}

}  // namespace
}  // namespace release

int main(int argc, char** argv) try {
  release::check_fits({argv + 1, argv + argc});
  return release::failures == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
