#include <zlib.h>

#include <string>

#include "cli/command.hpp"

namespace test {
namespace {

constexpr const char* points = "id,a,b,w\np,0,0,3\nq,10,10,1\nr,1,0,1\ns,10,12,1\n";

TEST_CASE_METHOD(Terminal, "kmeans reports its clusters, and labels rows in input order", "[kmeans]") {
  write("points.csv", points);
  for (const int ranks : {1, 5}) {
    const auto fit = metamr(
                         "kmeans points.csv -k 2 --ignore id --weights w --init first --json --out model "
                         "--labels-out labels --log trace --test points.csv",
                         ranks)
                         .json();
    check_near(fit["centers"][0], {0.25, 0});
    check_near(fit["centers"][1], {10, 11});
    check_near(fit["sizes"], {2, 2});
    check_near(fit["inertia"], {2.75});
    check_near(fit["test_inertia"], {2.625});
    CHECK(fit["converged"] == true);
    CHECK(fit["columns"] == 2);
    CHECK(shell("cat labels").out == "0\n1\n0\n1\n");
    CHECK(shell("cat trace").lines().size() == 1 + fit["rounds"].get<std::size_t>());
  }
  write("new.csv", "b,a\n9,9\n-1,2\n5.5,5.125\n");
  CHECK(metamr("predict model new.csv", 2).out == "1\n0\n0\n");
  CHECK(metamr("predict model points.csv").out == "0\n1\n0\n1\n");
}

TEST_CASE_METHOD(Terminal, "kmeans gives records their ids back", "[kmeans]") {
  write("points.txt", "p\t0.5:0\nq\t10:10\nr\t1.5:0\ns\t10:12\nt\t9:9\n");
  for (const std::string split : {"block", "round-robin"}) {
    REQUIRE(metamr("kmeans points.txt -k 2 --init first --labels-out labels --partition " + split, 2).status == 0);
    CHECK(shell("cat labels").out == "p,0\nq,1\nr,0\ns,1\nt,1\n");
  }
}

TEST_CASE_METHOD(Terminal, "kmeans starts from a file's centres, or alike from a seed on any ranks", "[kmeans]") {
  write("points.csv", points);
  write("start.csv", "b,a\n20,10\n0,0\n");
  const auto given = metamr("kmeans points.csv -k 2 --ignore id,w --init start.csv --max-rounds 0 --json", 2).json();
  check_near(given["centers"][0], {10, 20});
  check_near(given["inertia"], {165});
  CHECK(given["converged"] == false);

  REQUIRE(metamr("kmeans points.csv -k 2 --ignore id,w --init start.csv --max-rounds 0 --out m.safetensors").status ==
          0);
  const auto resumed = metamr("kmeans points.csv -k 2 --ignore id,w --init m.safetensors --json").json();
  check_near(resumed["centers"][0], {10, 11});
  const std::string from_model = " -k 2 --init m.safetensors --max-rounds 0 --json";
  check_near(metamr("kmeans start.csv" + from_model).json()["centers"][0], {20, 10});
  check_fails(metamr("kmeans points.csv --ignore id,a" + from_model), 1, "no single feature called 'w'");

  REQUIRE(metamr("generate blobs --rows 500 --columns 3 -k 6 --out blobs.npy").status == 0);
  const std::string start = "kmeans blobs.npy -k 6 --max-rounds 0 --json --seed ";
  CHECK(metamr(start + "4", 3).json()["centers"] == metamr(start + "4").json()["centers"]);
  CHECK(metamr(start + "5").json()["centers"] != metamr(start + "4").json()["centers"]);
}

TEST_CASE_METHOD(Terminal, "--init takes a safetensors file that Python wrote, and FILE:NAME is an input", "[kmeans]") {
  shell("cp " + in_quotes(METAMR_SOURCE_DIR "/tests/data/formats") + "/*.safetensors .");
  const std::string job = "kmeans several.safetensors:x -k 2 --max-rounds 0 --json --init ";
  for (const char* start : {"one.safetensors", "several.safetensors", "one.safetensors:start"}) {
    check_near(metamr(job + start, start[0] == 's' ? 2 : 1).json()["centers"][1], {20, 7});
  }
  check_fails(metamr(job + "first --force --out several.safetensors"), 1, "would overwrite several.safetensors");
}

TEST_CASE_METHOD(Terminal, "-k tells whether the first line of --init is a centre or a header", "[kmeans]") {
  write("points.csv", "0.5,1,2\n5,5,5.5\n");
  write("start.csv", "0,1,2\n5,5,5\n");
  const std::string job = "kmeans points.csv --init start.csv --max-rounds 0 --json -k ";
  check_near(metamr(job + "2").json()["centers"][0], {0, 1, 2});
  check_near(metamr(job + "1").json()["centers"][0], {5, 5, 5});
}

TEST_CASE_METHOD(Terminal, "--init matches a model's features as it does a file's columns", "[kmeans]") {
  write("start.csv", "ab,AB,c\n1,2,3\n");
  REQUIRE(metamr("kmeans start.csv -k 1 --out start.safetensors").status == 0);
  write("cases.csv", "C,AB,ab\n0,0,0\n");
  write("unclear.csv", "Ab,c\n0,0\n");
  write("twice.csv", "c,C\n0,0\n");
  const std::string from = " -k 1 --max-rounds 0 --json --init start.";
  for (const char* ending : {"csv", "safetensors"}) {
    check_near(metamr("kmeans cases.csv" + from + ending).json()["centers"][0], {3, 2, 1});
  }
  check_fails(metamr("kmeans unclear.csv" + from + "csv"), 1, "2 columns are called 'Ab'");
  check_fails(metamr("kmeans unclear.csv" + from + "safetensors"), 1, "no single feature called 'Ab'");
  check_fails(metamr("kmeans twice.csv" + from + "safetensors"), 1, "no single feature called 'C'");
}

TEST_CASE_METHOD(Terminal, "kmeans tells of clusters that stay empty", "[kmeans]") {
  write("two.csv", "0\n0\n0\n7\n7\n7\n");
  const Outcome outcome = metamr("kmeans two.csv -k 4 --json", 2);
  CHECK(outcome.json()["inertia"] == 0);
  CHECK_THAT(outcome.err, contains("2 of 4 clusters are empty: the data has fewer distinct rows"));
}

TEST_CASE_METHOD(Terminal, "kmeans draws its centres as a PNG file", "[kmeans]") {
  write("image.csv", "0,1,2,3,4,5\n");
  REQUIRE(metamr("kmeans image.csv -k 1 --picture centres.png --picture-width 3").status == 0);
  const std::string png = shell("cat centres.png").out;
  REQUIRE(png.starts_with("\x89PNG\r\n\x1a\n"));
  const std::size_t data = png.find("IDAT") + 4;
  std::string lines(1000, ' ');
  uLongf size = lines.size();
  REQUIRE(uncompress(reinterpret_cast<Bytef*>(lines.data()), &size, reinterpret_cast<const Bytef*>(&png[data]),
                     png.size() - data) == Z_OK);
  CHECK_THAT(lines, contains(std::string{"\x00\x33\x66", 3}) && contains("\x99\xcc\xff"));
}

TEST_CASE_METHOD(Terminal, "kmeans refuses what it cannot do", "[kmeans]") {
  write("points.csv", "0,0\n1,0\n5,5\n");
  write("one.csv", "0,0\n");
  write("nan.csv", "0,0\n1,0\n5,nan\n");
  check_fails(metamr("kmeans points.csv"), 2, "is required");
  check_fails(metamr("kmeans points.csv -k 0"), 2, "takes a whole number");
  check_fails(metamr("kmeans points.csv -k 4", 2), 1, "cannot make 4 clusters of 3 rows");
  check_fails(metamr("kmeans points.csv -k 2 --init one.csv", 2), 1, "one.csv has 1 row, but -k is 2");
  check_fails(metamr("kmeans points.csv -k 2 --init absent.csv", 2), 1, "none of parallel, random and first");
  check_fails(metamr("kmeans nan.csv -k 2", 3), 1, "nan.csv, line 3, column 2");
  check_fails(metamr("kmeans points.csv -k 2 --labels-out points.csv"), 1, "would overwrite points.csv");
  check_fails(metamr("kmeans points.csv -k 2 --picture centres.png"), 1, "--picture-width");
}

}  // namespace
}  // namespace test
