#include <memory>
#include <set>

#include "cli/command_flags.hpp"
#include "metamr/core/version.hpp"

namespace metamr::cli {
namespace {

template <class Chosen>
void add_command(CLI::App& app, const char* name, const char* help, CommandLine& line) {
  const auto command = std::make_shared<Chosen>();  // the callback keeps it alive for the options, which refer to it
  CLI::App& subcommand = *app.add_subcommand(name, help);
  add_options(subcommand, *command);
  add_where(subcommand, line.where);
  subcommand.callback([command, &line] { line.command = *command; });
}

/// Throws if the options do not go together, or do not fit the count of ranks.
template <class Chosen>
void settle_options(Chosen& command, int ranks) {
  if constexpr (requires { command.input; }) check_speeds(command.input, ranks);
  if constexpr (requires { command.job; }) {
    check_speeds(command.job.input, ranks);
    settle_loop(command.job, ranks);
    command.job.input.on_progress = time_limit_of_loading(command.job.since_start, command.job.loop.seconds);
  }
}

std::string signature_of(const CLI::App& command) {
  const std::set<std::string> own{"--device", "--threads", "--gpu-memory", "--device-path", "--json", "--log"};
  const std::set<std::string> paths{"FILE",         "MODEL",     "--labels", "--test",       "--test-labels", "--out",
                                    "--labels-out", "--picture", "--init",   "--checkpoint", "--trace"};
  std::string signature = command.get_name();
  for (const CLI::Option* option : command.get_options()) {
    const std::string name = option->get_name();
    if (option->count() == 0 || own.contains(name)) continue;
    signature += " " + name;
    if (paths.contains(name) || option->get_expected_max() == 0) continue;
    for (const std::string& value : option->results()) signature += " " + value;
  }
  return signature;
}

CommandLine wrong_line(const CLI::ParseError& error, const std::string& subcommand) {
  return {CommandLine::Outcome::wrong, detail::text(error.what(), "; see 'metamr ", subcommand, "--help'")};
}

}  // namespace

CommandLine parse_command_line(int argc, const char* const* argv) {
  CLI::App app{"Iterative map-reduce on CPU threads and GPUs. Runs alone, or under mpiexec -n N.", "metamr"};
  app.set_version_flag(
      "--version", detail::text("metamr ", METAMR_VERSION_MAJOR, '.', METAMR_VERSION_MINOR, '.', METAMR_VERSION_PATCH));
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(36);

  CommandLine line;
  add_command<LinregCommand>(app, "linreg", "Fit a linear regression", line);
  add_command<LogregCommand>(app, "logreg", "Fit a logistic regression to class labels", line);
  add_command<AdmmCommand>(app, "admm", "Fit a lasso, elastic net, logistic regression or linear SVM by ADMM", line);
  add_command<KMeansCommand>(app, "kmeans", "Cluster the rows by k-means", line);
  add_command<GmmCommand>(app, "gmm", "Fit a Gaussian mixture", line);
  add_command<FcmCommand>(app, "fcm", "Cluster the rows by fuzzy c-means", line);
  add_command<PcaCommand>(app, "pca", "Find the principal components", line);
  add_command<NmfCommand>(app, "nmf", "Factorise non-negative data into two non-negative matrices", line);
  add_command<CnnCommand>(app, "cnn", "Train a convolutional network to classify images", line);
  add_command<PredictCommand>(app, "predict", "Apply a saved model: one line for each row, in order", line);
  add_command<GenerateCommand>(app, "generate", "Write seeded synthetic data", line);
  add_command<InfoCommand>(app, "info", "Show the devices, the MPI library, and what each rank would use", line);
  app.footer(
      "metamr SUBCOMMAND --help lists its options.\nExit status: 0 done, 1 failed, 2 wrong usage, 130 or 143 stopped "
      "by "
      "SIGINT or SIGTERM.");

  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty())
      throw CLI::ValidationError{
          "name a subcommand: linreg, logreg, admm, kmeans, gmm, fcm, pca, nmf, cnn, predict, generate or info"};
    line.signature = signature_of(*app.get_subcommands().front());
    return line;
  } catch (const CLI::CallForHelp&) {
    return {CommandLine::Outcome::show, app.help()};
  } catch (const CLI::CallForVersion& version) {
    return {CommandLine::Outcome::show, detail::text(version.what(), '\n')};
  } catch (const CLI::ParseError& error) {
    return wrong_line(error, app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + " ");
  }
}

CommandLine fit_to_ranks(CommandLine line, int ranks) {
  try {
    std::visit([&](auto& command) { settle_options(command, ranks); }, line.command);
    return line;
  } catch (const CLI::ParseError& error) {
    return wrong_line(error, line.signature.substr(0, line.signature.find(' ')) + " ");
  }
}

}  // namespace metamr::cli
