// The commands logreg, gmm and fcm, and the options for stragglers.

#include <array>
#include <cmath>
#include <numbers>
#include <string>

#include "cli/command.hpp"
#include "metamr/core/error.hpp"
#include "metamr/core/random.hpp"
#include "support/known_data.hpp"

namespace test {
namespace {

constexpr const char* two_pairs = "a,b\n-1,5\n99,7\n1,3\n101,9\n";

TEST_CASE_METHOD(Terminal, "logreg fits text labels, and predicts them or their shares", "[library]") {
  write("pets.csv", "x,pet\n0,cat\n0,cat\n0,cat\n0,dog\n1,cat\n1,dog\n1,dog\n1,dog\n");
  write("pets.svm", "-1 1:0\n-1 1:0\n-1 1:0\n1 1:0\n-1 1:1\n1 1:1\n1 1:1\n1 1:1\n");
  for (const std::string file : {"pets.svm", "pets.csv"}) {
    const auto fit = metamr(("logreg " + file + " --json --out model --test ").append(file), 3).json();
    check_near(fit["coef"], {2 * std::log(3)}, 1e-6);
    check_near(fit["intercept"], {-std::log(3)}, 1e-6);
    check_near(fit["objective"], {-0.75 * std::log(0.75) - 0.25 * std::log(0.25)});
    check_near(fit["test_accuracy"], {0.75});
  }
  write("new.csv", "x\n1\n0\n");
  CHECK(metamr("predict model new.csv", 2).out == "dog\ncat\n");
  CHECK_THAT(std::stod(metamr("predict model new.csv --shares").out), WithinAbs(0.25, 1e-6));
  write("cats.csv", "x,pet\n0,cat\n1,cat\n");
  check_fails(metamr("logreg cats.csv", 2), 1, "all rows are of the class 'cat'");
}

constexpr std::array classifiers{"logreg --l2 0.01", "linreg --one-hot", "admm --loss hinge --l2 0.01",
                                 "admm --loss squared_hinge --l2 0.01", "cnn --layers dense --epochs 20 --rate 0.5"};

TEST_CASE_METHOD(Terminal, "a target that looks continuous holds classes only if --as-classes insists", "[library]") {
  write("shares.csv", "x,y\n1,0.05\n2,0.1\n3,0.2\n4,0.4\n5,0.55\n6,0.7\n7,0.85\n8,0.95\n");
  std::string counts;
  for (int i = 0; i < 21; ++i) counts += std::to_string(i % 3) + "," + std::to_string(10 * i) + "\n";
  write("counts.csv", counts);
  for (const std::string job : classifiers) check_fails(metamr(job + " shares.csv"), 1, "--as-classes");
  check_fails(metamr("logreg counts.csv"), 1, "21 values in 21 rows, so it holds no class labels");
  CHECK(metamr("logreg shares.csv --l2 1 --as-classes --json").json()["classes"].size() == 8);
  CHECK(metamr("logreg counts.csv --l2 1 --as-classes --json").json()["classes"].size() == 21);
}

TEST_CASE_METHOD(Terminal, "a test row with a label that training lacked counts as wrong", "[library]") {
  write("train.csv", "x,pet\n0,cat\n1,cat\n8,dog\n9,dog\n");
  write("some.csv", "x,pet\n0,cat\n9,dog\n9,cat\n0,eel\n");
  write("all.csv", "x,pet\n0,eel\n");
  for (const std::string job : classifiers) {
    INFO(job);
    std::filesystem::remove(*this / "model");
    const Outcome some =
        metamr(job + " train.csv --test some.csv --json --out model", job.starts_with("logreg") ? 3 : 1);
    check_near(some.json()["test_accuracy"], {0.5});
    if (job.starts_with("cnn")) check_near(some.json()["each_epoch"].back()["test_accuracy"], {0.5});
    CHECK_THAT(some.err, contains("some.csv: a label that the training data lacks is on 1 of 4 rows ('eel')"));
    CHECK(std::filesystem::exists(*this / "model"));

    const auto all = metamr(job + " train.csv --test all.csv --json").json();
    CHECK(all.at("test_accuracy") == 0);
    CHECK(all.at(job.starts_with("linreg") ? "test_mse" : "test_loss").is_null());
  }
}

TEST_CASE_METHOD(Terminal, "separable classes get a model, and the advice to add a penalty", "[library]") {
  write("apart.csv", "x,y\n1,0\n2,0\n3,1\n4,1\n");
  for (const std::string job : {"logreg", "admm --loss logistic"}) {
    INFO(job);
    const Outcome outcome = metamr(job + " apart.csv --json --out model");
    CHECK(outcome.json()["converged"] == false);
    CHECK_THAT(outcome.err, contains("separable") && contains("--l2 gives an optimum") && !contains("--max-rounds"));
    CHECK(metamr("predict model apart.csv").out == "0\n0\n1\n1\n");
    CHECK(metamr(job + " apart.csv --json --l2 0.1").json()["converged"] == true);
  }
}

TEST_CASE_METHOD(Terminal, "gmm and fcm report their clusters, and label rows", "[library]") {
  write("pairs.csv", two_pairs);
  const auto mixture = metamr("gmm pairs.csv -k 2 --init first --json --out model --labels-out labels", 3).json();
  check_near(mixture["centers"][1], {100, 8});
  check_near(mixture["variances"][0], {1.000001, 1.000001});
  check_near(mixture["objective"], {std::log(0.5 / (2 * std::numbers::pi)) - 1});
  CHECK(shell("cat labels").out == "0\n1\n0\n1\n");
  CHECK(metamr("predict model pairs.csv --shares", 2).out == "1,0\n0,1\n1,0\n0,1\n");
  const auto full =
      metamr("gmm pairs.csv -k 2 --init first --covariance full --variance-floor 0.5 --json --out model").json();
  check_near(full["covariances"][0], {1.5, -1, -1, 1.5});
  CHECK(metamr("predict model pairs.csv").out == "0\n1\n0\n1\n");

  const auto fuzzy =
      metamr("fcm pairs.csv -k 2 --init first --fuzziness 1.2 --json --out model --test pairs.csv", 2).json();
  check_near(fuzzy["centers"][0], {0, 4});
  check_near(fuzzy["test_objective"], {8});
  CHECK(metamr("predict model pairs.csv").out == "0\n1\n0\n1\n");
}

TEST_CASE_METHOD(Terminal, "--init takes the centres of any clustering model, and no other file", "[library]") {
  write("pairs.csv", two_pairs);
  const auto fixture = [](const std::string& name) { return in_quotes(fixture_file(name)); };
  for (const char* model : {"mixture_model", "fuzzy_model"}) {
    const auto start = metamr("gmm pairs.csv -k 2 --max-rounds 0 --json --init " + fixture(model), 2).json();
    check_near(start["centers"][1], {100, 8});
  }
  check_fails(metamr("fcm pairs.csv -k 2 --init " + fixture("admm_model"), 2), 1, "not a model of kmeans, gmm or fcm");
  check_fails(metamr("predict " + fixture("gmm_checkpoint") + " pairs.csv", 2), 1, "a 'checkpoint', not a model");
}

// The fixtures are the models of the first two tests.
TEST_CASE_METHOD(Terminal, "models of format version 1 still predict", "[library]") {
  const auto first_share = [&](const std::string& kind, const std::string& rows) {
    write("new.csv", rows);
    return std::stod(metamr("predict " + in_quotes(fixture_file(kind + "_model")) + " new.csv --shares").out);
  };
  const auto logistic = [](double odds) { return 1 / (1 + std::exp(-odds)); };
  CHECK_THAT(first_share("logistic", "x\n1\n"), WithinAbs(0.25, 1e-6));
  CHECK_THAT(first_share("mixture", "b,a\n5.75,50\n"), WithinAbs(logistic(1 / 1.000001), 1e-9));
  CHECK_THAT(first_share("full_mixture", "a,b\n50,-27\n"), WithinAbs(logistic(-1.6), 1e-9));
  CHECK_THAT(first_share("fuzzy", "a,b\n40,5.6\n"), WithinAbs(logistic(10 * std::log(1.5)), 1e-9));
}

TEST_CASE_METHOD(Terminal, "rows leave a slow rank, and the report shows it", "[stragglers]") {
  REQUIRE(metamr("generate blobs --rows 20000 --columns 8 -k 4 --noise 0.1 --out blobs.npy").status == 0);
  const std::string job = "fcm blobs.npy -k 4 --fuzziness 4 --threads 1 --json ";  // enough rounds for rows to move
  const auto plain = metamr(job + "--labels-out plain", 2).json();
  const auto fit = metamr(job + "--labels-out moved --sync fsp --slow 1:50 --log trace", 2).json();
  CHECK(fit["converged"] == true);
  check_near(fit["objective"], {plain["objective"].get<double>()}, 1e-6);
  CHECK(shell("cmp plain moved").status == 0);
  CHECK(fit["each_rank"][1]["records_given"] > 5000);
  CHECK(fit["each_rank"][0]["records_taken"] == fit["each_rank"][1]["records_given"]);
  CHECK(fit["intervals"].size() == fit["rounds"].get<std::size_t>());
  CHECK(shell("head -1 trace").out == "round,objective,change,seconds,interval,share\n");

  const std::string slowed = job + "--slow 0:50@2-3,random:1:1:2";
  CHECK(metamr(slowed, 2).json()["objective"] == plain["objective"]);
  // On a GPU that other tests share, a map's time is mostly the wait for its turn.
  const auto waited = metamr(slowed + " --device cpu", 2).json();
  CHECK(waited["each_rank"][1]["wait_seconds"] > waited["each_rank"][1]["map_seconds"]);
}

TEST_CASE_METHOD(Terminal, "every job that steals blocks gives the answer that it gives without", "[library]") {
  std::string dense;
  std::string sparse;
  for (int i = 0; i < 900; ++i) {
    const int group = i % 3;
    const double a = group + metamr::random_uniform(1, i) * 2;
    const double b = 2 - group + metamr::random_uniform(2, i) * 2;
    const double c = metamr::random_uniform(3, i);
    dense += metamr::detail::text(a, ',', b, ',', c, ',', group, '\n');
    sparse += metamr::detail::text(group, " 1:", a, ' ', 2 + i % 2, ':', b, '\n');
  }
  write("rows.csv", dense);
  write("rows.svm", sparse);
  for (const auto& [job, key] : std::vector<std::pair<std::string, std::string>>{
           {"kmeans rows.csv -k 5 --tol 0 --checkpoint-every 2 --force --checkpoint saved", "inertia"},
           {"gmm rows.csv -k 3 --restarts 2 --max-rounds 20", "objective"},
           {"fcm rows.csv -k 3 --max-rounds 20", "objective"},
           {"logreg rows.svm --l2 0.01", "objective"},
           {"linreg rows.csv --solver gd --l2 0.01", "objective"},
           {"nmf rows.svm -k 2 --max-rounds 20", "error"}}) {
    CAPTURE(job);
    const std::string plain = job + " --device cpu --threads 1 --dtype f64 --json";
    const auto expected = metamr(plain, 2).json();
    const auto fit = metamr(plain + " --steal --slow 1:200", 2).json();
    check_near(fit[key], {expected[key].get<double>()}, 1e-8);
    CHECK(fit["each_rank"][0]["records_stolen"].get<int>() + fit["each_rank"][1]["records_stolen"].get<int>() > 0);
    CHECK(expected["each_rank"][0]["records_stolen"] == 0);
  }
}

TEST_CASE_METHOD(Terminal, "wrong options for stragglers are refused", "[library]") {
  write("pairs.csv", two_pairs);
  for (const char* slow : {"1", "1:0.5", "-1:2", "1:2,", "1:2@0", "1:2@5-4", "random:0:2", "1:nan"}) {
    check_fails(metamr(std::string{"kmeans pairs.csv -k 2 --slow="} + slow), 2, "--slow takes entries");
  }
  check_fails(metamr("kmeans pairs.csv -k 2 --slow 2:3", 2), 2, "the ranks are 0 to 1");
  check_fails(metamr("kmeans pairs.csv -k 2 --slow random:2:3"), 2, "draws 2 ranks of only 1");
  check_fails(metamr("gmm pairs.csv -k 2 --sync async --migrate blocking"), 2, "off under --sync async");
  check_fails(metamr("kmeans pairs.csv -k 2 --interval 0.1"), 2, "--interval needs --sync fsp");
  check_fails(metamr("kmeans pairs.csv -k 2 --steal --sync fsp"), 2, "--steal needs --sync bsp");
  check_fails(metamr("admm pairs.csv --steal"), 2, "each rank solves its shard whole");
  check_fails(metamr("cnn pairs.csv --steal"), 2, "--steal cannot take the rows of mini-batches");
  check_fails(metamr("cnn pairs.csv --migrate blocking"), 2, "--migrate must be off");
}

}  // namespace
}  // namespace test
