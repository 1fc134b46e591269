// What an output may replace, its format, and what an error after the fit leaves.

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "cli/command.hpp"

namespace test {
namespace {

namespace fs = std::filesystem;

/// y = 2a + 1
const std::string line_csv = "a,y\n0,1\n1,3\n2,5\n9,19\n";

class Outputs : public Terminal {
 protected:
  Outputs() { write("line.csv", line_csv); }

  void check_runs(const std::string& arguments, int ranks = 1) const {
    const Outcome outcome = metamr(arguments, ranks);
    INFO(arguments << '\n' << outcome.err);
    CHECK(outcome.status == 0);
  }

  /// Runs the arguments, followed by the file's name.
  void check_kept(const std::string& arguments, const std::string& file, int ranks = 1) const {
    INFO(arguments << file);
    const std::string before = content_of(*this / file);
    REQUIRE_FALSE(before.empty());
    check_fails(metamr(arguments + " " + file, ranks), 1, "add --force");
    CHECK(content_of(*this / file) == before);
  }

  template <class T>
  std::vector<T> array_in(const std::string& file, const std::string& type, const std::string& shape) const {
    const std::string bytes = content_of(*this / file);
    REQUIRE(bytes.starts_with("\x93NUMPY\x01"));
    const std::size_t start = 10 + static_cast<unsigned char>(bytes[8]);
    CHECK_THAT(bytes.substr(10, start - 10),
               contains("{'descr': '" + type + "', 'fortran_order': False, 'shape': " + shape + ", }"));
    std::vector<T> values((bytes.size() - start) / sizeof(T));
    std::memcpy(values.data(), bytes.data() + start, values.size() * sizeof(T));
    return values;
  }
};

TEST_CASE_METHOD(Outputs, "a model, log, picture or checkpoint replaces only its own kind", "[outputs]") {
  for (const char* part : {"part1.csv", "part2.csv", "part3.csv", "data"}) write(part, line_csv);
  check_fails(metamr("linreg --out part*.csv", 2), 1, "will not replace part1.csv, which is no model");
  CHECK(content_of(*this / "part1.csv") == line_csv);

  fs::create_symlink("data", *this / "link");
  const std::string job = "kmeans line.csv -k 2 --picture-width 2 --picture picture --log log --out model";
  write("model", "");
  check_runs(job + " --checkpoint saved");
  check_runs(job + " --checkpoint saved --resume");
  check_kept("linreg absent.csv --out", "link");
  check_kept("gmm absent.csv -k 2 --out", "saved");
  check_kept("cnn absent.csv --log", "model");
  check_kept("kmeans absent.csv -k 2 --picture", "log");
  check_kept("admm absent.csv --checkpoint", "data");
  check_fails(metamr("logreg absent.csv --resume --force --checkpoint model"), 1, "not a 'checkpoint'");

  check_runs("linreg line.csv --solver gd --force --out part1.csv --log part2.csv --checkpoint data");
  CHECK(metamr("predict part1.csv line.csv").lines().size() == 4);
  CHECK(content_of(*this / "part2.csv").starts_with("round,"));
  check_fails(metamr("linreg line.csv --force --out line.csv"), 1, "would overwrite line.csv");
  fs::create_symlink("new", *this / "dangling");
  check_fails(metamr("linreg line.csv --out dangling --log new"), 1, "would overwrite dangling");
  check_runs("generate linear --out model");
}

TEST_CASE_METHOD(Outputs, "an output neither joins a folder of data nor replaces what HDF5 links to", "[outputs]") {
  shell("mkdir parts && cp line.csv parts/ && cp " + in_quotes(METAMR_SOURCE_DIR "/tests/data/formats") + "/*.h5 .");
  check_fails(metamr("kmeans parts -k 2 --checkpoint parts/run --resume"), 1, "would read it as a part");
  check_runs("linreg parts --out parts/_model");
  check_fails(metamr("predict parts/_model ./parts/ --out parts/rows.csv"), 1, "would read it as a part");
  check_runs("predict parts/_model parts/line.csv --out parts/rows.csv");
  check_fails(metamr("linreg unfinished.h5:linked --force --out chunks.h5"), 1, "an HDF5 input may link to it");
  check_fails(metamr("linreg behind_text.h5 --force --out chunks.h5"), 1, "an HDF5 input may link to it");
  check_fails(metamr("linreg chunks.h5 --force --out behind_text.h5"), 1, "an HDF5 input may link to it");
  if (!METAMR_READS_HDF5) return;
  const std::string values(sizeof(double) * 23 * 2, '\0');
  write("values.raw", values);
  for (const std::string name : {"x", "virtual"})
    check_fails(metamr("kmeans external.h5:" + name + " -k 1 --force --out values.raw"), 1, "may link to it");
  CHECK(content_of(*this / "values.raw") == values);
  check_runs("kmeans external.h5:x -k 1 --force --out line.csv");
}

TEST_CASE_METHOD(Outputs, "rows replace earlier rows, and no data", "[outputs]") {
  check_runs("linreg line.csv --out model");
  write("header.csv", "y\n1\n2\n");
  write("bare.csv", "0,1\n1,3\n");
  write("rows.svm", "1 1:0\n1 1:0\n");
  check_runs("generate linear --rows 2 --columns 1 --out data.npy");
  REQUIRE(shell("gzip -k bare.csv").status == 0);
  for (const char* file : {"header.csv", "bare.csv", "bare.csv.gz", "rows.svm", "data.npy"}) {
    check_kept("predict model line.csv --out", file);
  }
  check_kept("fcm line.csv -k 2 --labels-out", "model", 2);

  write("out.csv", "cat\ndog\ncat\n");
  check_runs("predict model line.csv --out out.csv");
  check_runs("kmeans line.csv -k 2 --labels-out out.csv");
  check_runs("predict model line.csv --force --out header.csv");
  CHECK(shell("echo kept >all; \"$METAMR\" predict model line.csv --out /dev/stdout >>all; cat all").lines().size() ==
        5);

  // A column of numbers may be either.
  write("part1.csv", "0.5\n1.5\n");
  write("part2.csv", "2.5\n3.5\n");
  check_kept("predict model part2.csv --out", "part1.csv");
  for (const int ranks : {1, 2}) check_runs("predict model part2.csv --out new.csv", ranks);

  // Parts that could be labels after ids, beside parts that could not.
  write("b1.tsv", "1.5\t0\n2.5\t1\n");
  write("b2.tsv", "# note\n3.5\t2\n4.5\t7\n");
  check_kept("kmeans b2.tsv -k 2 --labels-out", "b1.tsv");
  write("ids1.txt", "1\t0.5:1\n2\t1.5:0\n3\t0.5:1\n");
  write("ids2.txt", "4\t0.5:2\n5\t1.5:3\n");
  check_kept("kmeans ids2.txt -k 2 --labels-out", "ids1.txt");
  for (const char* k : {"2", "1"}) check_runs(std::string{"kmeans ids2.txt --labels-out ids.tsv -k "} + k);
}

TEST_CASE_METHOD(Outputs, "an extension decides the format", "[outputs]") {
  check_runs("linreg line.csv --out linear --log log.tsv");
  CHECK(content_of(*this / "log.tsv").starts_with("round\tobjective\tchange\tseconds\n1\t"));
  for (const int ranks : {1, 3}) {
    check_runs("predict linear line.csv --partition round-robin --out p.npy", ranks);
    check_near(array_in<double>("p.npy", "<f8", "(4,)"), {1, 3, 5, 19});
  }

  write("ids.txt", "p\t0:0\nq\t90:90\nr\t1:1\ns\t91:91\n");
  CHECK_THAT(metamr("gmm ids.txt -k 2 --init first --out mixture --labels-out l.NPY").err,
             contains("no room for the ids"));
  CHECK(array_in<std::int64_t>("l.NPY", "<i8", "(4,)") == std::vector<std::int64_t>{0, 1, 0, 1});
  check_runs("predict mixture ids.txt --shares --out p.npy");
  check_near(array_in<double>("p.npy", "<f8", "(4, 2)"), {1, 0, 0, 1, 1, 0, 0, 1});
  for (const int ranks : {1, 2}) check_runs("predict mixture ids.txt --shares --out p.tsv.gz", ranks);
  CHECK(shell("gzip -dc p.tsv.gz").out == "p\t1\t0\nq\t0\t1\nr\t1\t0\ns\t0\t1\n");

  write("words.csv", "x,label\n0,\u732b\n1,dog\n");
  check_runs("linreg words.csv --one-hot --out linear");
  check_runs("predict linear words.csv --out p.npy");
  CHECK(array_in<std::uint32_t>("p.npy", "<U3", "(2,)") == std::vector<std::uint32_t>{0x732b, 0, 0, 'd', 'o', 'g'});

  check_fails(metamr("predict linear absent.csv --force --out p.parquet"), 1, "not .parquet");
  check_fails(metamr("linreg absent.csv --out model.npy"), 1, "a model is saved as .safetensors, not .npy");
  check_fails(metamr("kmeans absent.csv -k 2 --picture p.jpg"), 1, "a picture is saved as .png, not .jpg");
}

TEST_CASE_METHOD(Outputs, "an error after the fit costs neither the model nor the other outputs", "[outputs]") {
  write("huge.csv", "a,y\n1e300,1e300\n");
  const Outcome failed = metamr(
      "kmeans line.csv -k 2 --init first --out model --checkpoint saved --log /dev/full --labels-out /dev/full "
      "--picture p.png --picture-width 2 --test huge.csv",
      2);
  CHECK(failed.status == 1);
  CHECK_THAT(failed.err, contains("cannot write /dev/full") && contains("the model is saved in model\n"));
  CHECK_THAT(failed.out, contains("inertia") && contains("p.png") && !contains("test inertia"));
  CHECK(metamr("predict model line.csv").out == "0\n0\n0\n1\n");

  const Outcome unsaved = metamr("linreg line.csv --out /dev/full", 2);
  CHECK(unsaved.status == 1);
  CHECK_THAT(unsaved.err, contains("No space left") && contains(".safetensors instead"));
  CHECK_THAT(std::stod(metamr("predict metamr-model-*.safetensors line.csv").out), WithinAbs(1, 1e-9));

  const Outcome nowhere = shell(
      R"(cd /proc && TMPDIR=/proc OMPI_MCA_orte_tmpdir_base=/tmp "$METAMR" linreg "$OLDPWD/line.csv" --out /dev/full)");
  CHECK((nowhere.status == 1 && nowhere.err.find("printed as JSON") != std::string::npos));
  check_near(nlohmann::json::parse(nowhere.out)["coef"], {2});
}

}  // namespace
}  // namespace test
