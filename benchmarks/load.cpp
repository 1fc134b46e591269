#include <sys/resource.h>

#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "harness.hpp"
#include "metamr/core/random.hpp"
#include "metamr/core/stopwatch.hpp"
#include "metamr/cpu/cpu.hpp"
#include "metamr/data/load.hpp"

// The files stay in BENCH_FILES, or else the temporary directory, for the peer to read. For one rank only.

using namespace metamr;

namespace bench {
namespace {

constexpr Index columns = 20;

/// With all their digits, or with four decimals as most measurements have.
enum class Digits : std::uint8_t { full, short_form };

struct Table {
  const char* name;
  Index rows;
  Digits digits;

  double value(Index row, Index column) const {
    const double number = 200 * random_uniform(1, row * columns + column) - 100;
    return digits == Digits::full ? number : std::round(number * 1e4) / 1e4;
  }

  double parsed_bytes() const { return static_cast<double>(rows * columns * Index{sizeof(double)}); }
};

/// BENCH_SHRINK divides the rows, for a quick look.
Index shrunk(Index rows) {
  const char* setting = std::getenv("BENCH_SHRINK");
  return setting == nullptr ? rows : rows / std::stoi(setting);
}

std::filesystem::path file_of(const Table& table) {
  const char* folder = std::getenv("BENCH_FILES");
  auto path =
      (folder != nullptr ? folder : std::filesystem::temp_directory_path()) / detail::text("load_", table.name, ".csv");
  if (std::filesystem::exists(path)) return path;
  std::ofstream out{path};
  for (Index column = 0; column < columns; ++column) out << 'c' << column << (column + 1 < columns ? ',' : '\n');
  std::array<char, 32 * columns> line{};
  for (Index row = 0; row < table.rows; ++row) {
    char* end = line.data();
    for (Index column = 0; column < columns; ++column) {
      end = std::to_chars(end, end + 31, table.value(row, column)).ptr;
      *end++ = column + 1 < columns ? ',' : '\n';
    }
    out.write(line.data(), end - line.data());
  }
  expect(out.flush().good(), "writing " + path.string());
  return path;
}

double seconds_to_load(const Table& table) {
  const std::filesystem::path path = file_of(table);
  const Cpu cpu{{.threads = threads()}};
  const Stopwatch clock;
  const Dataset<double> data = load<double>(cpu, path);
  const double seconds = clock.seconds();
  expect(data.rows() == table.rows, "the count of rows");
  for (Index row = table.rows - 1; row >= 0; row -= 997) {
    const Row<double> record = data.records(cpu)[row];
    expect(record.x[0] == table.value(row, 0) && record.y == table.value(row, columns - 1), "a value");
  }
  return seconds;
}

/// The whole process's peak, over the parsed data. A peak cannot be taken back, so it needs a process of its own.
double peak_ratio(const Table& table) {
  seconds_to_load(table);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return 1024 * static_cast<double>(usage.ru_maxrss) / table.parsed_bytes();
}

}  // namespace

void add_benchmarks() {
  // The first two files have 1 GB.
  for (const Table table : {Table{"full", shrunk(2'700'000), Digits::full},
                            {"short", shrunk(6'100'000), Digits::short_form},
                            {"tenth", shrunk(270'000), Digits::full}}) {
    add(
        detail::text("load_csv/", table.name), table.parsed_bytes(), [=] { return seconds_to_load(table); }, 5);
    add_figure(detail::text("load_peak/", table.name), [=] { return peak_ratio(table); });
  }
}

}  // namespace bench
