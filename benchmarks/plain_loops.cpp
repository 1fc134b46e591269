// The engine on one CPU thread, beside the loops that a user would write without it.

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "harness.hpp"
#include "metamr/core/pairs_job.hpp"
#include "metamr/core/record.hpp"
#include "metamr/cpu/cpu.hpp"

using namespace metamr;

namespace bench {
namespace {

const Cpu& one_thread() {
  static const Cpu level{{.threads = 1}};
  return level;
}

struct SumOfDots {
  void operator()(auto& team, const auto& row, View<const float> w) const { team.emit(team.sum(row.x * w)); }
};

/// It runs only where a team has AVX2 too.
#ifdef __x86_64__
__attribute__((target("avx2,fma")))
#endif
double
plain_sum_of_dots(const float* x, const float* w, Index rows, Index columns) {
  double total = 0;
  for (const float* row = x; row != x + rows * columns; row += columns) {
    float dot = 0;
#pragma omp simd reduction(+ : dot)
    for (Index c = 0; c < columns; ++c) dot += row[c] * w[c];
    total += dot;
  }
  return total;
}

/// The rows stay in the cache, so that the arithmetic is timed.
void add_dots(Index columns, bool is_plain) {
  const Index rows = (Index{1} << 16) / columns;
  add(detail::text(is_plain ? "plain_dots/" : "team_dots/", rows, "x", columns),
      4.0 * static_cast<double>(rows * columns), [=] {
        std::vector<float> values((rows + 1) * columns);
        for (Index i = 0; i < std::ssize(values); ++i) values[i] = static_cast<float>(random_uniform(0, i));
        const Buffer<float> cells{one_thread(), values};
        const MatrixView<const float> x{cells.data(), rows, columns};
        const View<const float> w{cells.data() + rows * columns, columns};
        const Rows<float> data{.x = x, .y = {nullptr, rows, 0}};
        const MapReduceJob job{SumOfDots{}, Sum<double>{}};
        double total = 0;
        const double seconds = time_calls(one_thread(), 1000, [&] {
          total =
              is_plain ? plain_sum_of_dots(x.data(), w.data(), rows, columns) : job.run(one_thread(), data, w).value();
        });
        double exact = 0;
        for (Index i = 0; i < rows * columns; ++i) exact += double{values[i]} * w[i % columns];
        expect(std::abs(total / exact - 1) < 1e-5, "the sum of the dot products");
        return seconds;
      });
}

/// Each page has the same number of links, to random pages.
struct Web {
  Web(Index count, Index links_each) : pages(count), links(links_each), targets(pages * links), scores(pages) {
    for (Index i = 0; i < pages * links; ++i) targets[i] = static_cast<std::uint32_t>(random_bits(1, i) % pages);
    for (Index page = 0; page < pages; ++page) scores[page] = random_uniform(2, page);
  }

  void plain_round(std::vector<double>& next) const {
    std::ranges::fill(next, 0);
    for (Index page = 0; page < pages; ++page) {
      const double share = scores[page] / static_cast<double>(links);
      for (Index link = page * links; link < (page + 1) * links; ++link) next[targets[link]] += share;
    }
  }

  Index pages;
  Index links;
  std::vector<std::uint32_t> targets;
  std::vector<double> scores;
};

struct PassOnScore {
  const std::uint32_t* targets;
  Index links;
  Key spread;  ///< an odd factor from a page to its key

  void operator()(auto& out, Index page, View<const double> scores) const {
    const double share = scores[page] / static_cast<double>(links);
    for (Index link = page * links; link < (page + 1) * links; ++link) out.emit(spread * targets[link], share);
  }
};

void add_page_rank(Index pages, Index links) {
  const std::string shape = detail::text(pages, "x", links);
  const double bytes = 4.0 * static_cast<double>(pages * links);
  const auto calls = static_cast<int>(std::max<Index>((Index{1} << 22) / (pages * links), 1));
  add("plain_page_rank/" + shape, bytes, [=] {
    const Web web{pages, links};
    std::vector<double> next(pages);
    return time_calls(one_thread(), calls, [&] { web.plain_round(next); });
  });
  for (const Key spread : {Key{1}, Key{0x9e37'79b9'7f4a'7c15}}) {
    add((spread == 1 ? "pairs_page_rank/" : "scattered_page_rank/") + shape, bytes, [=] {
      const Web web{pages, links};
      const MapReduceJob job{PassOnScore{web.targets.data(), links, spread}, ByKey<Sum<double>>{}};
      const View<const double> scores{web.scores.data(), pages};
      KeyTable<double> table;
      const double seconds = time_calls(one_thread(), calls, [&] {
        table = job.run(one_thread(), Indices{{0, pages}}, scores);
      });
      std::vector<double> next(pages);
      web.plain_round(next);
      double error = 0;
      for (Index page = 0; page < pages; ++page) {
        const double* const found = table.view().find(spread * page);
        error += std::abs((found != nullptr ? *found : 0) - next[page]);
      }
      expect(error < 1e-9, "the pages' scores");
      return seconds;
    });
  }
}

}  // namespace

void add_benchmarks() {
  for (const Index columns : {32, 784}) {
    add_dots(columns, false);
    if (vector_bytes() == 32) add_dots(columns, true);
  }
  add_page_rank(10'000, 8);
  add_page_rank(1'000'000, 3);
  add_page_rank(1'000'000, 16);
}

}  // namespace bench
