#include <filesystem>

#include "files/files.hpp"

namespace test {
namespace {

using namespace metamr;

/// Collective. A new folder with these files.
std::string folder_of(const std::vector<std::pair<std::string, std::string>>& files) {
  static int count = 0;
  const std::string folder = "folder" + std::to_string(++count) + "/";
  std::string path = shared_path(folder);
  if (cluster().rank() == 0) std::filesystem::create_directory(path);
  for (const auto& [name, content] : files) shared_file(folder + name, content);
  return path;
}

std::string refusal_of(const Files& files) {
  return cause_of([&] { load<double>(cluster(), files); });
}

TEST_CASE("seven rows over three files arrive once each, in order", "[nine]") {
  const Files files{shared_file("a.csv", "\xef\xbb\xbfx,y\n1,10\n2,20"),
                    shared_file("b.csv", "x,y\r\n3,30\r\n4," + std::string(1'500'000, '0') + "40\r\n5,50\r\n"),
                    shared_file("c.csv", "x,y\n6,60\n7,70\n")};
  const Whole table = whole_of(load<double>(cluster(), files));
  CHECK(table.x == Numbers{1, 2, 3, 4, 5, 6, 7});
  CHECK(table.y == Numbers{10, 20, 30, 40, 50, 60, 70});
  CHECK(table.schema.features == Names{"x"});
}

TEST_CASE("each rank finds its rows in blocks that others have cut", "[nine]") {
  constexpr int rows = 24;
  const auto lines = [](int first, int end, const std::string& before, const std::string& after) {
    std::string text;
    for (int row = first; row < end; ++row) {
      text += metamr::detail::text(before, std::string(row % 4 * 150'000, '0'), row, after, row % 3 == 0 ? "\n" : "");
    }
    return text;
  };
  const Files table{shared_file("a.csv", "x,y\n" + lines(0, 11, "", ",1\n")),
                    shared_file("b.npy", npy("<f4", "(1, 2)", stored<float>({11, 1}))),
                    shared_file("c.csv", "x,y\n" + lines(12, rows, "", ",1\n"))};
  const Files pairs{shared_file("a.svm", lines(0, rows, "1 1:", "\n"))};
  Numbers expected;
  for (int row = 0; row < rows; ++row) expected.push_back(row);
  const Partition uneven{.speed = cluster().rank() % 3 == 1 ? 0.0 : cluster().rank() + 0.1};
  CHECK(whole_of(load<double>(cluster(), table)).x == expected);
  CHECK(whole_of(load<double>(cluster(), table, {.partition = uneven})).x == expected);
  CHECK(whole_of(load<double>(cluster(), pairs, {.partition = uneven})).x == expected);
  CHECK_THAT(refusal(lines(0, rows, "", ",1\n") + "x,1\n"), contains("line 33, column 1"));
}

TEST_CASE("a folder's parts are read in natural order, without markers") {
  const std::string folder = folder_of({{"part-10", "X,Y\n4,0\n"},
                                        {"part-9.gz", gzipped("3;0\n")},
                                        {"part-1", "x,y\n1,0\n2,0"},
                                        {"part-2", ""},
                                        {"part-3", "x,y\n"},
                                        {"part-011", npy("<f4", "(1, 2)", stored<float>({5, 0}))},
                                        {"_SUCCESS", "done"},
                                        {".part-1.crc", "\1\2"},
                                        {"part-1.crc", "\1\2"},
                                        {"README.md", "Some parts"}});
  const std::string labels = folder_of({{"1", "pet\ncat\ndog\n"}, {"2", "emu\ncat\ncat\n"}});
  CHECK(whole_of(load<double>(cluster(), folder)).x == Numbers{1, 2, 3, 4, 5});
  CHECK(load<double>(cluster(), folder, {.labels = labels, .one_hot = true}).schema().classes ==
        Names{"cat", "dog", "emu"});

  const std::string split = folder_of({{"xaa", "2019,2020\n1,2\n"}, {"xab", "3,4\n"}, {"xac", "2019,2020\n5,6\n"}});
  CHECK(whole_of(load<double>(cluster(), split, {.header = HeaderLine::present})).x == Numbers{1, 3, 5});
}

TEST_CASE("parts that do not agree, and faults within one, are named") {
  CHECK_THAT(refusal_of(folder_of({{"1", "1,2\n"}, {"2", "3,4,5\n"}})), contains("/2: it has 3 columns, but "));
  CHECK_THAT(refusal_of(folder_of({{"1", "a,y\n1,2\n"}, {"2", "y,a\n3,4\n"}})),
             contains("/2, column 1: it is called 'y', but 'a'"));
  CHECK_THAT(refusal_of(folder_of({{"1", "1,2\n"}, {"2", "3,4\n5,x\n"}, {"3", "6,7\n8,z\n"}})),
             contains("/2, line 2, column 2: 'x'"));
  CHECK_THAT(refusal_of(folder_of({{"_SUCCESS", ""}})), contains("the folder holds no data file"));
  CHECK_THAT(refusal_of(folder_of({{"1", "a,y\n"}, {"2", ""}})), contains("a header but no rows"));
  CHECK_THAT(refusal_of({}), contains("no file is named"));
}

TEST_CASE("a rank opens no part but its own") {
  const Level& level = cluster();
  for (const std::string& content :
       {std::string{"x,y\n1,2\n3,4\n"}, gzipped("1,2\n3,4\n"), std::string{"2 1:1\n4 1:3\n"},
        npy("<f4", "(2, 2)", stored<float>({1, 2, 3, 4}))}) {
    const std::string path = shared_file("own", content);
    std::vector<std::string> parts(2 * level.ranks(), shared_path("absent"));
    parts[2 * level.rank()] = parts[2 * level.rank() + 1] = path;
    CHECK(is_sparse(level, parts) == content.starts_with("2 1:"));
    CHECK((natural_dtype(level, parts) == Dtype::f32) == content.starts_with("\x93"));
    const auto data = load<double>(level, parts);
    CHECK(data.rows() == 4 * level.ranks());
    CHECK(whole_of(data).y.back() == 4);
  }
}

TEST_CASE("what an early part shows holds for later ones, on whichever rank") {
  std::vector<std::pair<std::string, std::string>> files{{"1", "# none\n"}, {"2", "2019;2020\n1,5;2\n"}};
  for (int part = 3; part < 9; ++part) files.emplace_back(std::to_string(part), "2019;2020\n1,250;3\n");
  const Whole table = whole_of(load<double>(cluster(), folder_of(files), {.header = HeaderLine::present}));
  CHECK(table.x == Numbers{1.5, 1.25, 1.25, 1.25, 1.25, 1.25, 1.25});
  CHECK(table.schema.features == Names{"2019"});
}

TEST_CASE("ranks whose files differ are refused") {
  if (cluster().ranks() == 1) return;
  const std::string usual = shared_file("usual", "1,2\n3,4\n");
  const std::string other = shared_file("other", "1,2\n3,5\n");
  const bool is_odd = cluster().rank() == 1;
  CHECK_THAT(refusal_of(is_odd ? other : usual), contains("other: this rank's file differs from another rank's"));
  CHECK_THAT(refusal_of(is_odd ? Files{usual, usual} : Files{usual}), contains("sees 2 parts, and rank 0 1"));
}

TEST_CASE("rows go to ranks in turns or by speed, with their ids") {
  const Level& level = cluster();
  std::string text;
  for (int row = 0; row < 17; ++row) text += "r" + std::to_string(row) + "\t" + std::to_string(row) + ":0.5\n";
  const std::string path = shared_file("records", text);
  const Partition turns{.kind = Partition::Kind::round_robin};
  const Partition last_alone{.speed = level.rank() == level.ranks() - 1 ? 1.0 : 0.0};
  for (const Partition& partition : {turns, last_alone}) {
    RowIds ids;
    const auto data = load<double>(level, path, {.partition = partition}, &ids);
    const Holding held = data.holding();
    if (partition.kind == turns.kind) {
      CHECK(held.first == level.rank());
      CHECK(held.step == level.ranks());
    } else {
      CHECK(held.count == (partition.speed > 0 ? 17 : 0));
    }
    RowIds expected;
    for (Index i = 0; i < held.count; ++i) expected.push_back("r" + std::to_string(held.index_of(i)));
    CHECK(ids == expected);
    CHECK(whole_of(data).x == Numbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16});
  }
}

}  // namespace
}  // namespace test
