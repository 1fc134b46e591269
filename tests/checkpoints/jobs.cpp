#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

#include "checkpoints/folder.hpp"
#include "jobs/cnn_support.hpp"
#include "jobs/kmeans_support.hpp"
#include "jobs/three_groups.hpp"
#include "metamr/data/partition.hpp"
#include "metamr/data/tensor_file.hpp"
#include "metamr/iterate/deadline.hpp"
#include "metamr/jobs/admm.hpp"
#include "metamr/jobs/cnn.hpp"
#include "metamr/jobs/device_choice.hpp"
#include "metamr/jobs/fuzzy_c_means.hpp"
#include "metamr/jobs/gaussian_mixture.hpp"
#include "metamr/jobs/linear_regression.hpp"
#include "metamr/jobs/logistic_regression.hpp"
#include "metamr/jobs/nmf.hpp"
#include "support/budget.hpp"
#include "support/size_limit.hpp"
#include "support/sparse_table.hpp"

namespace test {
namespace {

using namespace metamr;

/// What a run is given, beside its job's options.
struct Run {
  CheckpointOptions checkpoint{};
  Index rounds = 1000;
  std::function<void(RoundEnd&)> on_round{};
  bool alone = false;  ///< on one CPU thread with all the rows, not on the cluster
  double seconds = HUGE_VAL;

  Level level() const { return alone ? choose_leaf({.device = Device::cpu, .threads = 1}) : cluster(); }

  template <class T>
  Dataset<T> data(const Table<T>& table) const {
    return alone ? copy_of(level(), table.arrays({0, table.rows})) : table.spread();
  }

  template <class Options>
  Options applied_to(Options options) const {
    options.checkpoint = checkpoint;
    options.loop.rounds = rounds;
    options.loop.on_round = on_round;
    options.loop.seconds = seconds;
    return options;
  }
};

/// All that a fit gives, apart from its times.
struct Answer {
  Values numbers;
  Report report;
};

using Job = std::function<Answer(const Run&)>;

template <class T>
Job linear(const LinearOptions& options, Index targets = 1) {
  return [=](const Run& run) {
    LinearFit fit = fit_linear(run.level(), run.data(Table<T>::random(60, 4, targets)), run.applied_to(options));
    Values& numbers = fit.model.coefficients;
    numbers.insert(numbers.end(), {fit.model.intercept[0], fit.objective, fit.r2});
    return Answer{numbers, fit.report};
  };
}

template <class T>
Job kmeans(const KMeansOptions& options) {
  return [=](const Run& run) {
    const auto table = Table<T>::random(150, 2);
    KMeansFit fit = fit_kmeans(run.level(), run.data(table), run.applied_to(options));
    if (!run.alone) check_belongs_together(table, fit);
    Values& numbers = fit.model.centers;
    numbers.insert(numbers.end(), fit.sizes.begin(), fit.sizes.end());
    numbers.push_back(fit.inertia);
    return Answer{numbers, fit.report};
  };
}

template <class T>
Job cnn(const CnnOptions& options, Index rows = 24) {
  return [=](const Run& run) {
    const Dataset<T> data = run.data(striped_images<T>(rows, {3, 3, 1}, 3));
    CnnFit fit = fit_cnn(run.level(), data, run.applied_to(options), rows < 100 ? &data : nullptr);
    Values& numbers = fit.model.parameters;
    for (const Epoch& epoch : fit.epochs) {
      numbers.insert(numbers.end(), {static_cast<double>(epoch.number), epoch.training.loss, epoch.training.accuracy,
                                     epoch.held_out.value_or(CnnScore{}).loss});
    }
    return Answer{numbers, fit.report};
  };
}

/// For a fit that gives its objective. The rows are rounded, so that they have the same bits with any maths library.
template <class Options, class Fit>
Job on_three_groups(const Options& options, Index targets, Fit fit_to) {
  return [=](const Run& run) {
    Table<double> table = three_groups(targets);
    for (double& value : table.x) value = std::round(64 * value) / 64;
    const auto fit = fit_to(run.level(), run.data(table), run.applied_to(options));
    return Answer{{fit.objective}, fit.report};
  };
}

CnnOptions network(const char* layers, Index batch, Index epochs) {
  return {.layers = parse_layers(layers), .batch = batch, .rate = 0.03, .epochs = epochs};
}

const Job gd = linear<double>({.solver = LinearSolver::gd});
const Job sgd = linear<double>({.solver = LinearSolver::sgd, .batch = 20});
const Job restarted = kmeans<double>({.k = 5, .restarts = 3, .seed = 2, .loop = {.tolerance = 0}});
const Job mixture = on_three_groups(MixtureOptions{.k = 2, .loop = {.tolerance = 1e-3}}, 0, fit_mixture<double>);
const Job full_mixture = on_three_groups(
    MixtureOptions{.k = 2, .covariance = Covariance::full, .loop = {.tolerance = 1e-3}}, 0, fit_mixture<double>);
const Job fuzzy = on_three_groups(FuzzyOptions{.k = 2, .loop = {.tolerance = 1e-4}}, 0, fit_fuzzy<double>);
const Job restarted_mixture =
    on_three_groups(MixtureOptions{.k = 3, .init = KMeansInit::random, .loop = {.tolerance = 1e-3}, .restarts = 2}, 0,
                    fit_mixture<double>);
const Job restarted_fuzzy =
    on_three_groups(FuzzyOptions{.k = 2, .loop = {.tolerance = 1e-4}, .restarts = 2}, 0, fit_fuzzy<double>);
const Job logistic = on_three_groups(LogisticOptions{.l2 = 0.1}, 3, fit_logistic<double, MatrixView<const double>>);
const Job svm = on_three_groups(AdmmOptions{.loss = AdmmLoss::hinge, .l1 = 0.05, .l2 = 1, .loop = {.tolerance = 1e-2}},
                                1, fit_admm<double, MatrixView<const double>>);
const Job rough_lasso = on_three_groups(AdmmOptions{.l1 = 0.05, .loop = {.tolerance = 1e-2}}, 1,
                                        fit_admm<double, MatrixView<const double>>);
const Job lasso = on_three_groups(AdmmOptions{.l1 = 0.05}, 1, fit_admm<double, MatrixView<const double>>);
const Job flexible_gd = linear<double>({.solver = LinearSolver::gd, .loop = {.tolerance = 1e-14, .sync = Fsp{}}});
/// With all rows in each step, the shuffles of the ranks do not matter.
const Job whole_batches = cnn<double>(network("conv 2 2, relu, dense", 24, 5));

/// Breaks a run after every round, through the flag of one rank, and resumes it each time.
void check_same_bits(const Job& job) {
  std::vector<Values> expected_rounds;
  std::vector<Values> rounds;
  std::atomic<bool> flag = false;
  const auto note = [&](const RoundEnd& end) {
    rounds.push_back({static_cast<double>(end.number), end.objective, end.change});
    flag = cluster().rank() == cluster().ranks() - 1;
  };
  const Answer unbroken = job({.on_round = note});
  rounds.swap(expected_rounds);
  CHECK(expected_rounds.size() > 2);

  const Folder folder;
  Run run{.checkpoint = folder.resuming(), .on_round = note};
  run.checkpoint.interrupt = &flag;
  std::size_t runs = 0;
  for (bool ended = false; !ended && runs <= expected_rounds.size(); ++runs) {
    flag = false;
    ended = job(run).report.reason != StopReason::interrupted;
  }
  CHECK(runs == expected_rounds.size());
  flag = false;
  const Answer finished = job(run);
  CHECK(rounds == expected_rounds);
  CHECK(finished.numbers == unbroken.numbers);
  CHECK(finished.report.reason == unbroken.report.reason);
  CHECK(finished.report.resumed_rounds == unbroken.report.rounds);

  folder.remove();
  for (const Index limit : {0, 1, 2}) {
    CHECK(job({.checkpoint = folder.resuming(), .rounds = limit}).numbers == job({.rounds = limit}).numbers);
  }
  CHECK(job({.checkpoint = folder.resuming()}).numbers == unbroken.numbers);
}

/// From the cluster to one CPU thread and back, and from a fixture. That ends as an unbroken run does, unless it has
/// a start of its own.
void check_travels(const Job& job, const std::string& name, double tolerance, const Values& fixture_end = {}) {
  const Answer unbroken = job({});
  const Folder folder;
  job({.checkpoint = folder.resuming(), .rounds = 1});
  if (cluster().rank() == 0) {
    CHECK(job({.checkpoint = folder.resuming(), .rounds = 3, .alone = true}).report.resumed_rounds == 1);
  }
  const Answer resumed = job({.checkpoint = folder.resuming()});
  CHECK(resumed.report.resumed_rounds == 3);
  CHECK(relative_error(resumed.numbers, unbroken.numbers) <= tolerance);

  folder.take_fixture(name);
  const Answer from_fixture = job({.checkpoint = folder.resuming()});
  CHECK(from_fixture.report.resumed_rounds == 2);
  CHECK(relative_error(from_fixture.numbers, fixture_end.empty() ? unbroken.numbers : fixture_end) <= tolerance);
}

TEST_CASE("a regression that is broken after every round ends with the same bits", "[jobs][bits]") {
  check_same_bits(gd);
  check_same_bits(linear<float>({.solver = LinearSolver::gd, .l2 = 0.1}, 2));
  check_same_bits(sgd);
}

TEST_CASE("k-means that is broken after every round ends with the same bits", "[jobs][bits]") {
  check_same_bits(restarted);
  // Two of these clusters start empty, and are refilled.
  check_same_bits(kmeans<float>(from_centers({0, 0, 0.1, 0, 50, 50, -60, 60}, 2)));

  const Budget budget{1024};
  CHECK((Table<double>::random(150, 2).spread().streams() || cluster().rank() < cluster().ranks() - 1));
  check_same_bits(kmeans<double>({.k = 3, .init = KMeansInit::first, .loop = {.tolerance = 0}}));
}

TEST_CASE("soft clustering, logistic regression and ADMM that are broken after every round end with the same bits",
          "[jobs][bits]") {
  for (const Job& job : {mixture, full_mixture, fuzzy, restarted_mixture, restarted_fuzzy, logistic, rough_lasso, svm})
    check_same_bits(job);
}

TEST_CASE("soft clustering that starts in floats and is broken after every round ends with the same bits",
          "[jobs][bits]") {
  const auto check = [](const auto& options, const auto& fit_to) {
    check_same_bits([&](const Run& run) {
      const auto fit = fit_to(run.level(), run.data(blobs_of<float>(8192, 16, 8, 0.7)), run.applied_to(options));
      return Answer{fit.model.centers, fit.report};
    });
  };
  check(MixtureOptions{.init = KMeansInit::first}, fit_mixture<float>);
  check(FuzzyOptions{.fuzziness = 1.2, .loop = {.tolerance = 1e-8}, .restarts = 2}, fit_fuzzy<float>);
}

TEST_CASE("k-means goes on from partial rounds, with rows that had migrated", "[jobs]") {
  const LoopOptions loop{.tolerance = 0,
                         .sync = Fsp{.interval = 1e-9, .block_rows = 5},
                         .migration = Migration::blocking,
                         .clock = [now = 0.0]() mutable { return now += cluster().rank() == 1 ? 9 : 1; }};
  const Job job = kmeans<double>({.k = 5, .init = KMeansInit::first, .loop = loop});
  const Folder folder;
  const Run partial{.checkpoint = folder.resuming(), .rounds = 7};
  const Values stopped = job(partial).numbers;
  CHECK(job(partial).numbers == stopped);
  const Answer resumed = job({.checkpoint = folder.resuming()});
  CHECK(resumed.report.resumed_rounds == 7);
  CHECK(resumed.report.converged());
  const Values centers{resumed.numbers.begin(), resumed.numbers.begin() + 10};
  CHECK(relative_error(kmeans<double>(from_centers(centers, 2))({}).numbers, resumed.numbers) < 1e-12);
}

TEST_CASE("a network that is broken after every epoch ends with the same bits", "[jobs][bits][cnn]") {
  check_same_bits(cnn<float>(network("conv 2 2, relu, dropout 0.2, dense", 5, 4)));
}

TEST_CASE("a network that is broken in mid-epoch ends with the same bits", "[jobs][bits][cnn]") {
  const Job job = cnn<float>(network("dropout 0.2, dense", 1, 1), 520);  // a GPU looks at the clock every 256 steps
  const Folder folder;
  const Run brief{.checkpoint = folder.resuming(), .seconds = cluster().rank() == 0 ? 0 : HUGE_VAL};
  Index steps = 0;
  for (int breaks = 0; breaks < 2; ++breaks) {
    CHECK(job(brief).report.reason == StopReason::time_limit);
    const Index saved = load_tensors(cluster(), folder.path()).tensors.at("steps").values<Index>().at(0);
    CHECK((steps < saved && saved < 520));
    steps = saved;
  }
  CHECK(job({.checkpoint = folder.resuming()}).numbers == job({}).numbers);
}

/// Runs a job after the last rank's deadline has passed, by its time or by an interrupt.
Answer past_deadline(const Job& job, const Run& run, StopReason reason) {
  const bool is_last = cluster().rank() == cluster().ranks() - 1;
  const Deadline deadline{is_last && reason == StopReason::time_limit ? 0 : HUGE_VAL,
                          [&] { return is_last && reason == StopReason::interrupted; }};
  std::this_thread::sleep_for(std::chrono::duration<double>{Deadline::grace_seconds});
  Answer answer = job(run);
  CHECK(must_stop(cluster()));
  CHECK(deadline.outcome(cluster()) == reason);
  return answer;
}

TEST_CASE("a start that is cut short gives a model, and a resumed run ends as an unbroken one", "[jobs][bits]") {
  for (const auto& [job, reason] : {std::pair{restarted, StopReason::time_limit},
                                    {restarted, StopReason::interrupted},
                                    {mixture, StopReason::time_limit},
                                    {restarted_fuzzy, StopReason::interrupted}}) {
    const Folder folder;
    const Answer cut = past_deadline(job, {.checkpoint = folder.resuming()}, reason);
    CHECK(cut.report.reason == reason);
    CHECK(cut.report.rounds == 0);
    CHECK(std::isfinite(cut.report.objective));
    CHECK_FALSE(must_stop(cluster()));
    CHECK(job({.checkpoint = folder.resuming()}).numbers == job({}).numbers);
  }
}

TEST_CASE("restarts share the time limit, and runs without any time still get to their end", "[jobs][bits]") {
  Index rounds = 0;
  const auto count = [&](const RoundEnd& /*end*/) { ++rounds; };
  const Values unbroken = restarted({.on_round = count}).numbers;
  const Index all_rounds = std::exchange(rounds, 0);

  const Folder folder;
  const Run brief{.checkpoint = folder.resuming(), .on_round = count, .seconds = cluster().rank() == 0 ? 0 : HUGE_VAL};
  Answer answer = past_deadline(restarted, brief, StopReason::time_limit);
  for (Index run = 1; run <= all_rounds; ++run) {
    CHECK(answer.report.reason == StopReason::time_limit);
    answer = restarted(brief);
    CHECK(rounds == run);
  }
  CHECK(answer.report.converged());
  CHECK(answer.numbers == unbroken);
}

TEST_CASE("an interrupted fit may go without its score, and resumes all the same", "[jobs][bits]") {
  const Job factorisation = [](const Run& run) {
    Table<double> table = Table<double>::random(30, 4);
    for (double& value : table.x) value *= value;
    const NmfFit fit = fit_nmf(run.level(), run.data(table), run.applied_to(NmfOptions{.loop = {.tolerance = 1e-3}}));
    return Answer{{fit.error}, fit.report};
  };
  const Job clusters = [](const Run& run) {
    const KMeansFit fit =
        fit_kmeans(run.level(), run.data(Table<double>::random(150, 2)), run.applied_to(KMeansOptions{.k = 5}));
    return Answer{{fit.inertia}, fit.report};
  };
  for (const Job& job : {factorisation, clusters, mixture, restarted_fuzzy, logistic, gd}) {
    const Folder folder;
    std::atomic<bool> flag = false;
    Run run{.checkpoint = folder.resuming(),
            .on_round = [&](const RoundEnd& end) { flag = end.number >= 2 && cluster().rank() == 0; }};
    run.checkpoint.interrupt = &flag;
    run.checkpoint.scores_when_interrupted = false;
    const Answer unscored = job(run);
    CHECK(unscored.report.reason == StopReason::interrupted);
    CHECK(unscored.numbers.back() == 0);
    run.checkpoint.scores_when_interrupted = true;
    CHECK(job(run).numbers.back() != 0);
    CHECK(job({.checkpoint = folder.resuming()}).numbers == job({}).numbers);
  }
}

TEST_CASE("a restart without a score does not replace a finished one", "[jobs]") {
  Table<double> table = Table<double>::random(30, 4);
  for (double& value : table.x) value *= value;
  NmfOptions options{.k = 1};
  const NmfFit first = fit_nmf(cluster(), table.spread(), options);
  std::atomic<bool> flag = false;
  Index rounds = 0;
  options.restarts = 2;
  options.loop.on_round = [&](const RoundEnd& /*end*/) { flag = ++rounds > first.report.rounds; };
  options.checkpoint = {.interrupt = &flag, .scores_when_interrupted = false};
  const NmfFit cut = fit_nmf(cluster(), table.spread(), options);
  CHECK(cut.report.reason == StopReason::interrupted);
  CHECK(cut.error == first.error);
  CHECK(cut.model.components == first.model.components);
}

TEST_CASE("an interrupt does not wait for finished restarts to be restored", "[jobs][bits]") {
  const Folder folder;
  CHECK(restarted({.checkpoint = folder.resuming()}).report.converged());
  const std::atomic<bool> flag = cluster().rank() == 0;
  Run run{.checkpoint = folder.resuming()};
  run.checkpoint.interrupt = &flag;
  CHECK(restarted(run).report.reason == StopReason::interrupted);
  CHECK(restarted({.checkpoint = folder.resuming()}).numbers == restarted({}).numbers);
}

TEST_CASE("ADMM does not converge on a check that is cut short", "[jobs]") {
  const Folder folder;
  const Answer unbroken = lasso({});
  lasso({.checkpoint = folder.resuming(), .rounds = unbroken.report.rounds - 1});
  const Answer cut = past_deadline(lasso, {.checkpoint = folder.resuming()}, StopReason::time_limit);
  CHECK(cut.report.reason == StopReason::time_limit);
  CHECK(cut.report.rounds == unbroken.report.rounds);
  const Answer resumed = lasso({.checkpoint = folder.resuming()});
  CHECK(resumed.report.converged());
  CHECK(relative_error(resumed.numbers, unbroken.numbers) <= 1e-9);
}

TEST_CASE("a fit goes on with other ranks and devices, and from a file of format version 1", "[jobs]") {
  check_travels(gd, "gd", 1e-9);
  check_travels(sgd, "sgd", 1e-5);  // each split of the rows has its own batches, and the objective settles to 1e-12
  check_travels(restarted, "kmeans", 1e-12);
  check_travels(mixture, "gmm", 1e-12, {-4.400119285615124});
  check_travels(full_mixture, "full_gmm", 1e-12, {-4.200588399893241});
  check_travels(fuzzy, "fcm", 1e-12);
  check_travels(logistic, "logreg", 1e-11);
  check_travels(lasso, "admm", 1e-11);
  check_travels(flexible_gd, "fsp_gd", 1e-6);
}

TEST_CASE("a network goes on with other ranks and devices, and from a file of format version 1", "[jobs][cnn]") {
  check_travels(whole_batches, "cnn", 1e-9);
}

TEST_CASE("a fit goes on with the same rows when they take turns, stream or are sparse", "[jobs]") {
  auto sparse = SparseTable<double>::random(400, 6, 3);
  const Table<double> dense = sparse.dense();
  const Folder folder;
  const auto fit_until = [&](Index rounds, const auto& data) {
    const Run run{.checkpoint = folder.resuming(), .rounds = rounds};
    return fit_linear(cluster(), data, run.applied_to(LinearOptions{.solver = LinearSolver::gd}));
  };
  fit_until(1, dense.spread());
  const Dataset<double> in_turns = repartition(cluster(), dense.spread(), {.kind = Partition::Kind::round_robin});
  CHECK(fit_until(2, in_turns).report.resumed_rounds == 1);
  {
    const Budget budget{8192};
    const Dataset<double> streamed = dense.spread();
    CHECK((streamed.streams() || cluster().rank() < cluster().ranks() - 1));
    CHECK(fit_until(3, streamed).report.resumed_rounds == 2);
  }
  const LinearFit fit = fit_until(1000, sparse.spread());
  CHECK(fit.report.resumed_rounds == 3);
  CHECK(relative_error(fit.model.coefficients, fit_linear(cluster(), dense.spread()).model.coefficients) <= 1e-9);

  sparse.values.back() += 1;
  CHECK_THROWS_WITH(fit_until(1000, sparse.spread()), contains("it was saved for other data"));
}

TEST_CASE("writes the jobs' fixtures into the current folder", "[.fixtures]") {
  for (const auto& [name, job] : {std::pair{"gd", gd},
                                  {"sgd", sgd},
                                  {"kmeans", restarted},
                                  {"cnn", whole_batches},
                                  {"gmm", mixture},
                                  {"full_gmm", full_mixture},
                                  {"fcm", fuzzy},
                                  {"logreg", logistic},
                                  {"admm", lasso},
                                  {"fsp_gd", flexible_gd}}) {
    const Run run{.checkpoint = {.path = name + std::string{"_checkpoint_v1.safetensors"}}, .rounds = 2};
    CHECK(job(run).report.rounds == 2);
  }
}

TEST_CASE("k-means counts its totals anew if its labels come back otherwise", "[jobs]") {
  const Job job = kmeans<double>({.k = 5, .init = KMeansInit::first, .loop = {.tolerance = 0}});
  const Folder folder;
  job({.checkpoint = folder.resuming(), .rounds = 2});
  TensorFile file = load_tensors(cluster(), folder.path());
  Tensor& labelled_by = file.tensors.at("start0/labelled_by");
  labelled_by = file.tensors.at("start0/state");  // the centres a round later, which move some rows
  save_tensors(cluster(), file, folder.path());
  CHECK(relative_error(job({.checkpoint = folder.resuming()}).numbers, job({}).numbers) <= 1e-12);
}

TEST_CASE("the sizes of clusters fit their labels when one rank calls the loop off", "[jobs]") {
  const auto stop = [](RoundEnd& end) { end.stop = cluster().rank() == 0; };
  CHECK(restarted({.on_round = stop}).report.reason == StopReason::callback);
}

TEST_CASE("a checkpoint of another job or other options is refused, and stays", "[jobs]") {
  const Folder folder;
  gd({.checkpoint = folder.resuming(), .rounds = 2});
  const std::string saved = folder.content();
  const auto check_refused = [&](const Job& job, const std::string& reason) {
    CHECK_THROWS_WITH(job({.checkpoint = folder.resuming()}), contains("cannot resume from " + folder.path() + reason));
  };
  check_refused(restarted, ": its 'job' is linreg, not kmeans");
  check_refused(sgd, ": its 'solver' differs");
  check_refused(linear<double>({}), ": its 'solver' differs");
  check_refused(linear<double>({.solver = LinearSolver::gd, .l2 = 0.1}), ": its 'l2' is 0, not 0.1");
  check_refused(linear<double>({.solver = LinearSolver::gd, .intercept = false}),
                ": its 'intercept' is true, not false");
  check_refused(linear<double>({.solver = LinearSolver::gd, .loop = {.tolerance = 0}}),
                ": its 'tolerance' is 1e-12, not 0");
  check_refused(linear<float>({.solver = LinearSolver::gd}), ": it was saved for other data, with 8 bytes in a value");
  check_refused(linear<double>({.solver = LinearSolver::gd}, 2), ": it was saved for other data");
  check_refused(flexible_gd, ": its 'sync' is Bsp with a lossless exchange, not Fsp");
  CHECK(folder.content() == saved);

  folder.remove();
  flexible_gd({.checkpoint = folder.resuming(), .rounds = 2});
  check_refused(gd, ": its 'sync' is Fsp, Async or a lossy exchange, not Bsp");
}

TEST_CASE("a soft clustering's checkpoint that names no restarts has one", "[jobs]") {
  const Folder folder;
  folder.take_fixture("fcm");
  CHECK_THROWS_WITH(restarted_fuzzy({.checkpoint = folder.resuming()}), contains("its 'restarts' is 1, not 2"));
}

TEST_CASE("a full disk leaves the last checkpoint, and the last model, whole", "[jobs]") {
  const Folder folder;
  gd({.checkpoint = folder.resuming(), .rounds = 2});
  const std::string saved = folder.content();
  const auto on_full_disk = [](const std::function<void()>& work) {
    const SizeLimit limit{200};
    work();
  };
  const auto too_large = contains("cannot write " + folder.path() + ": File too large");
  CHECK_THROWS_WITH(on_full_disk([&] { gd({.checkpoint = folder.resuming(), .rounds = 3}); }), too_large);
  std::string cause;
  Run to_end{.checkpoint = folder.resuming()};
  to_end.checkpoint.on_unsaved_end = [&](const std::string& why) { cause = why; };
  on_full_disk([&] { CHECK(gd(to_end).report.converged()); });
  if (cluster().rank() == 0) CHECK_THAT(cause, too_large);
  const KMeansModel model{.columns = 1, .centers = Values(100)};
  CHECK_THROWS_WITH(on_full_disk([&] { save(cluster(), model, folder.path()); }), too_large);
  CHECK(folder.content() == saved);
  CHECK(std::distance(std::filesystem::directory_iterator{folder.scratch().path()}, {}) <= 1);
  CHECK(gd({.checkpoint = folder.resuming()}).report.resumed_rounds == 2);
}

}  // namespace
}  // namespace test
