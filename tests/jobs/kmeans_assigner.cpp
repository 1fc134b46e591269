#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <numeric>
#include <utility>

#include "assigner_trial.hpp"
#include "metamr/core/random.hpp"
#include "metamr/cpu/cpu.hpp"
#include "support/catch.hpp"
#include "support/cluster.hpp"

namespace test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

struct Shape {
  Index rows;
  Index columns;
  Index clusters;
};

class Draws {
 public:
  explicit Draws(const Shape& shape) : seed_(metamr::random_bits(shape.rows, shape.columns * 5003 + shape.clusters)) {}

  double signed_unit() { return 2 * metamr::random_uniform(seed_, drawn_++) - 1; }
  Index below(Index limit) { return static_cast<Index>(metamr::random_bits(seed_, drawn_++) % limit); }

 private:
  std::uint64_t seed_;
  std::uint64_t drawn_ = 0;
};

void add_round(Trial& trial, const char* name, const std::function<void(std::vector<double>&)>& move) {
  std::vector<double> centers = trial.rounds.back().centers;
  move(centers);
  trial.rounds.push_back({name, std::move(centers)});
}

/// Overlapping blobs, and centres that start near theirs and make moves of every size.
Trial blobs(const Shape& shape) {
  const Index columns = shape.columns;
  Draws draws{shape};
  Trial trial{.rows = shape.rows, .columns = columns, .clusters = shape.clusters};
  std::vector<double> start(shape.clusters * columns);
  for (double& value : start) value = draws.signed_unit();
  for (Index i = 0; i < shape.rows; ++i) {
    const Index from = draws.below(shape.clusters) * columns;
    const Index to = draws.below(shape.clusters) * columns;
    const double way = std::abs(draws.signed_unit());  // rows between blobs change labels at any width
    for (Index c = 0; c < columns; ++c) {
      trial.x.push_back(std::lerp(start[from + c], start[to + c], way) + draws.signed_unit() / 2);
    }
  }
  const auto jitter = [&](double step) {
    return [&draws, step](std::vector<double>& centers) {
      for (double& value : centers) value += step * draws.signed_unit();
    };
  };
  trial.rounds = {{"the start", start}};
  add_round(trial, "tiny moves", jitter(1e-3));
  add_round(trial, "no move", jitter(0));
  add_round(trial, "the last centre jumps beside the first", [&](std::vector<double>& centers) {
    for (Index c = 0; c < columns; ++c) centers[start.size() - columns + c] = centers[c] + draws.signed_unit() / 8;
  });
  add_round(trial, "small moves, with null changes", jitter(0.05));
  trial.rounds.back().tallies = false;
  add_round(trial, "small moves", jitter(0.02));
  add_round(trial, "large moves", jitter(1));
  add_round(trial, "tiny moves again", jitter(3e-3));
  return trial;
}

/// Applies `change(value, number of its row or centre)` to the rows and to all rounds' centres.
void change_values(Trial& trial, const std::function<double(double, Index)>& change) {
  const auto apply = [&](std::vector<double>& values) {
    for (Index i = 0; i < std::ssize(values); ++i) values[i] = change(values[i], i / trial.columns);
  };
  apply(trial.x);
  for (Round& round : trial.rounds) apply(round.centers);
}

void add_weights(Trial& trial) {
  for (Index i = 0; i < trial.rows; ++i) {
    trial.weights.push_back(i % 5 == 3 ? 0 : 3 * metamr::random_uniform(7, i));
  }
}

using Edit = std::function<void(Trial&)>;

template <class T>
void check_shapes(const std::vector<Shape>& shapes, const std::string& name, const Edit& edit,
                  const metamr::Level& level = cluster().local()) {
  for (const Shape& shape : shapes) {
    Trial trial = blobs(shape);
    edit(trial);
    const std::string fault = first_fault<T>(level, std::move(trial));
    INFO("f" << 8 * sizeof(T) << ", n = " << shape.rows << ", d = " << shape.columns << ", k = " << shape.clusters
             << ", " << name << ": " << fault);
    CHECK(fault.empty());
  }
}

/// One shape for each mix of few and many columns and clusters.
template <class T>
void check_case(const std::string& name, const Edit& edit) {
  check_shapes<T>({{1501, 1, 7}, {2003, 3, 70}, {2501, 20, 10}, {1201, 32, 64}, {401, 130, 37}, {301, 64, 261}}, name,
                  edit);
}

void unchanged(Trial& /*trial*/) {}

}  // namespace

TEMPLATE_TEST_CASE("An assigner serves tiny shapes", "[kmeans]", float, double) {
  check_shapes<TestType>({{0, 1, 1}, {0, 20, 10}, {0, 130, 300}, {1, 1, 1}, {1, 3, 5}, {2, 130, 300}, {5, 2, 2}},
                         "blobs", unchanged);
}

TEMPLATE_TEST_CASE("An assigner serves widths and cluster counts around each power of two", "[kmeans]", float, double) {
  std::vector<Shape> shapes;
  for (const Index columns : {1, 2, 3, 4, 7, 8, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129}) {
    for (const Index clusters : {1, 3, 16, 33}) shapes.push_back({257 + columns, columns, clusters});
  }
  for (const Index clusters : {2, 4, 5, 8, 9, 15, 17, 31, 32, 63, 64, 65, 127, 128, 129, 255, 256, 257}) {
    for (const Index columns : {5, 24}) shapes.push_back({515 + clusters, columns, clusters});
  }
  check_shapes<TestType>(shapes, "blobs", unchanged);
}

TEMPLATE_TEST_CASE("An assigner serves many rows", "[kmeans][threads]", float, double) {
  check_shapes<TestType>({{300007, 2, 3}, {70001, 20, 10}, {20011, 32, 64}, {3001, 128, 130}, {40009, 40, 33}}, "blobs",
                         unchanged);
}

TEMPLATE_TEST_CASE("An assigner serves many columns and clusters", "[kmeans]", float, double) {
  check_shapes<TestType>(
      {{2003, 1, 1100}, {1009, 9, 2051}, {387, 128, 1024}, {521, 784, 10}, {131, 803, 1100}, {101, 5003, 35}}, "blobs",
      unchanged);
}

TEMPLATE_TEST_CASE("An assigner reads strided and unaligned matrices", "[kmeans]", float, double) {
  check_case<TestType>("a gap of 1 between rows", [](Trial& trial) { trial.row_gap = 1; });
  check_case<TestType>("a gap of 4 between rows", [](Trial& trial) { trial.row_gap = 4; });
  check_case<TestType>("a gap of 3 between centres", [](Trial& trial) { trial.center_gap = 3; });
}

TEMPLATE_TEST_CASE("An assigner tallies weights, and only when asked", "[kmeans]", float, double) {
  check_case<TestType>("weights with zeros", add_weights);
  check_case<TestType>("a recount", [](Trial& trial) {
    add_weights(trial);
    trial.rounds[5].recounts = true;
  });
  check_case<TestType>("null changes at first", [](Trial& trial) { trial.rounds.front().tallies = false; });
}

TEMPLATE_TEST_CASE("An assigner gives a tie to the first centre", "[kmeans]", float, double) {
  check_case<TestType>("whole numbers", [](Trial& trial) {
    change_values(trial, [](double value, Index) { return std::round(1.5 * value); });
    trial.sums_exactly = true;
  });
  check_case<TestType>("all values equal", [](Trial& trial) {
    change_values(trial, [](double, Index) { return 7; });
    trial.sums_exactly = true;
  });
  check_case<TestType>("duplicate centres", [](Trial& trial) {
    const Index half = trial.clusters / 2 * trial.columns;
    for (const std::size_t r : {0, 1, 2, 5, 7}) {
      std::vector<double>& centers = trial.rounds[r].centers;
      std::copy_n(centers.end() - half, half, centers.begin());
    }
  });
}

TEMPLATE_TEST_CASE("An assigner settles near ties as double precision does", "[kmeans]", float, double) {
  for (const double gap : {1e-3, 1e-6, 1e-10}) {
    check_case<TestType>(metamr::detail::text("pairs of centres ", gap, " apart"), [=](Trial& trial) {
      const std::vector<double> start = trial.rounds.front().centers;
      const Index half = (trial.clusters + 1) / 2 * trial.columns;
      for (Round& round : trial.rounds) {
        for (Index i = 0; i < std::ssize(start); ++i) round.centers[i] = start[i % half] + gap * round.centers[i];
      }
    });
  }
  check_case<TestType>("rows midway between centres", [](Trial& trial) {
    const std::vector<double> start = trial.rounds.front().centers;
    const Index cells = std::ssize(start);
    for (Index i = 0; i < std::ssize(trial.x); ++i) {
      trial.x[i] = std::midpoint(start[i % cells], start[(i + trial.columns) % cells]) + 1e-7 * trial.x[i];
    }
    for (Round& round : trial.rounds) {
      for (Index i = 0; i < cells; ++i) round.centers[i] = std::lerp(start[i], round.centers[i], 1e-6);
    }
  });
}

TEMPLATE_TEST_CASE("An assigner follows centres that creep", "[kmeans]", float, double) {
  // Steps in one direction use up a bound exactly, and the smaller ones vanish when added to it in f32.
  for (const double step : {3e-3, 1e-8}) {
    const Edit creep = [=](Trial& trial) {
      trial.rounds.resize(1);
      for (Index i = 0; i < std::ssize(trial.x); ++i) trial.x[i] *= 300 * step;
      std::vector<double>& start = trial.rounds.front().centers;
      for (Index i = 0; i < std::ssize(start); ++i) {
        const Index center = i / trial.columns;
        start[i] = center == 0 ? -1 : 1 + static_cast<double>(center - 1) / 8;
      }
      for (int round = 0; round < 300; ++round) {
        add_round(trial, "a step", [=](std::vector<double>& centers) {
          for (double& value : centers) value += step;
        });
      }
    };
    check_shapes<TestType>({{503, 1, 2}, {211, 3, 40}}, metamr::detail::text("steps of ", step), creep);
  }
}

TEMPLATE_TEST_CASE("An assigner is exact far from the origin", "[kmeans]", float, double) {
  for (const double offset : {100.0, sizeof(TestType) == 4 ? -1e5 : -1e12}) {
    check_case<TestType>(metamr::detail::text("an offset of ", offset), [=](Trial& trial) {
      change_values(trial, [=](double value, Index) { return value + offset; });
    });
  }
  for (const double offset : {30.0, 1e5}) {
    check_case<TestType>(metamr::detail::text("two groups at ±", offset), [=](Trial& trial) {
      change_values(trial, [=](double value, Index i) { return value + (i % 2 == 0 ? offset : -offset); });
    });
  }
}

TEMPLATE_TEST_CASE("An assigner settles near ties within groups far apart", "[kmeans]", float, double) {
  for (const double offset : {3e3, 1e5}) {
    check_case<TestType>(metamr::detail::text("rows near the middle of two centres, at ±", offset), [=](Trial& trial) {
      const std::vector<double> start = trial.rounds.front().centers;
      const Index cells = trial.clusters / 2 * 2 * trial.columns;
      for (Index i = 0; i < std::ssize(trial.x); ++i) {
        trial.x[i] = std::midpoint(start[i % cells], start[(i + 2 * trial.columns) % cells]) + 1e-3 * trial.x[i];
      }
      for (Round& round : trial.rounds) {
        for (Index i = 0; i < cells; ++i) round.centers[i] = std::lerp(start[i], round.centers[i], 1e-3);
      }
      change_values(trial, [=](double value, Index i) { return value + (i % 2 == 0 ? offset : -offset); });
    });
  }
}

// A GPU gives a group its own origin only if it has thousands of rows.
TEMPLATE_TEST_CASE("An assigner is exact on large groups far apart", "[kmeans][threads]", float, double) {
  check_shapes<TestType>({{12007, 72, 70}}, "every other row shifted by 3,000", [](Trial& trial) {
    change_values(trial, [](double value, Index i) { return value + (i % 2 == 0 ? 0 : 3000); });
  });
  check_shapes<TestType>({{40009, 37, 72}}, "three groups of unlike widths, and strays", [](Trial& trial) {
    change_values(trial, [](double value, Index i) {
      return i % 3 == 0 ? value : (i % 3 == 1 ? value / 16 + 500 : 2 * value - 1e6);
    });
    trial.row_gap = 1;
    trial.x.front() = NAN;
    trial.x.back() = 1e30;
    std::fill_n(trial.x.begin() + trial.columns, trial.columns, 250);
    add_round(trial, "a centre leaves its group for another", [&](std::vector<double>& centers) {
      std::copy_n(&trial.x[4 * trial.columns], trial.columns, centers.begin());
    });
  });
  check_shapes<TestType>({{300007, 3, 170}}, "ten groups", [](Trial& trial) {
    change_values(trial, [](double value, Index i) { return value + 3000 * static_cast<double>(i % 10); });
    trial.rounds.resize(2);
  });
}

TEMPLATE_TEST_CASE("An assigner is exact under Cauchy noise", "[kmeans]", float, double) {
  check_case<TestType>("Cauchy noise", [](Trial& trial) {
    for (Index i = 0; i < std::ssize(trial.x); ++i) {
      trial.x[i] += std::tan(std::numbers::pi * metamr::random_uniform(11, i));
    }
    add_round(trial, "centres on rows",
              [&](std::vector<double>& centers) { std::copy_n(trial.x.begin(), centers.size(), centers.begin()); });
  });
}

TEMPLATE_TEST_CASE("An assigner is exact beside outliers", "[kmeans]", float, double) {
  for (const double far : {1e6, 1e30}) {
    check_case<TestType>(metamr::detail::text("the first and last rows at ", far), [=](Trial& trial) {
      trial.x.front() = far;
      trial.x.back() = -far;
    });
    check_case<TestType>(metamr::detail::text("a centre and a row at ", far), [=](Trial& trial) {
      trial.x.back() = far;
      for (const std::size_t r : {0, 1, 2, 5}) trial.rounds[r].centers.back() = far;
    });
  }
  check_case<TestType>("all centres far off", [](Trial& trial) {
    for (const std::size_t r : {0, 1, 5}) {
      for (double& value : trial.rounds[r].centers) value *= 1e25;
    }
  });
}

TEMPLATE_TEST_CASE("An assigner is exact at extreme scales", "[kmeans]", float, double) {
  const auto scales = sizeof(TestType) == 4 ? std::vector{1e30, 2e38, 1e-30, 1e-42} : std::vector{1e150, 1e-150, 1e40};
  for (const double scale : scales) {
    check_case<TestType>(metamr::detail::text("a scale of ", scale), [=](Trial& trial) {
      change_values(trial, [=](double value, Index) { return value * scale; });
    });
  }
  check_case<TestType>("every third point shrunk by 1e-25", [](Trial& trial) {
    change_values(trial, [](double value, Index i) { return i % 3 == 0 ? value * 1e-25 : value; });
  });
}

TEMPLATE_TEST_CASE("An assigner outlasts values that are not finite", "[kmeans]", float, double) {
  check_case<TestType>("rows with NaN and infinity", [](Trial& trial) {
    trial.x.front() = NAN;
    trial.x[trial.x.size() / 3] = infinity;
    trial.x[trial.x.size() / 2] = -infinity;
    trial.x.back() = NAN;
  });
  check_case<TestType>("centres with NaN and infinity", [](Trial& trial) {
    trial.rounds[0].centers.front() = NAN;
    trial.rounds[2].centers.back() = infinity;
    std::ranges::fill(trial.rounds[5].centers, NAN);
  });
}

TEMPLATE_TEST_CASE("The CPU's assigner serves other thread counts", "[kmeans][threads][cpu]", float, double) {
  for (const int threads : {1, 7}) {
    check_shapes<TestType>({{3, 2, 2}, {40009, 3, 1}, {1601, 100, 97}, {1009, 200, 2}},
                           metamr::detail::text(threads, " threads"), add_weights, metamr::Cpu{{.threads = threads}});
  }
}

}  // namespace test
