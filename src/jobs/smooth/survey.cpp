#include "jobs/smooth/survey.hpp"

#include <algorithm>
#include <vector>

#include "jobs/add_tables.hpp"
#include "jobs/smooth/centred_job.hpp"
#include "jobs/smooth/sketch.hpp"
#include "metamr/core/matrix_buffer.hpp"

namespace metamr::smooth {
namespace {

/// The first map's tables, and then any others.
template <class... Others>
auto survey_tables(Index scores, Index columns, const Others&... others) {
  const Sum<double> sum;
  const Max<double> most;
  return Several{
      sum,      sum, sum, sum, sum, most, most, most, WeightedRows<double>{scores, columns}, WeightSums<double>{scores},
      others...};
}

/// Runs both maps on rows of the tile.
template <class AnyTile, class AnyRows>
void survey_rows(const AnyTile& tile, const AnyRows& rows, SurveyState state) {
  const auto& level = tile.level();
  const Index d = rows.x.columns();
  const Index k = state.scores;
  const Index blocks = blocks_of(state.probe.loss, k);
  state.notes.first_position = rows.first_position;
  const MapReduceJob first{Scored{Dots{SurveyScores{}}, SurveyRow{}}, survey_tables(state.matrix.rows(), d)};
  add_tables(tile, first.accumulate(level, rows, state));

  if (state.probe.detail == Detail::diagonal) {
    const Several tables{WeightedRows<double>{blocks, d}, WeightSums<double>{blocks},
                         WeightedSquares<double>{blocks, d}};
    const MapReduceJob job{Scored{NoScores{SurveyOrigin{}}, WeighByCurvature{}}, tables};
    const auto sums = job.accumulate(level, rows, state);
    add_table(tile, table::Features{}, sums, part<0>);
    add_table(tile, table::Ones{}, sums, part<1>);
    add_table(tile, table::Squares{}, sums, part<2>);
  } else if (state.probe.detail == Detail::sketch) {
    if constexpr (AnyTile::space == Space::device && !detail::is_sparse_rows<AnyRows>) {
      gather_sketch(level, rows, state, tile.totals().matrix(table::Features{}).data(),
                    tile.totals().matrix(table::Ones{}).data());
    } else {
      const Index keys = blocks * state.probe.block_rows(d);
      const MapReduceJob job{SketchRow{}, Several{KeyedSum<double>{keys, d}, KeyedSum<double>{keys}}};
      const auto sums = job.accumulate(level, rows, state);
      add_table(tile, table::Features{}, sums, part<0>);
      add_table(tile, table::Ones{}, sums, part<1>);
    }
  } else if (state.probe.detail == Detail::ranges) {
    const MatrixView<const double> notes = state.notes.cells.slice({0, rows.size()});
    const Rows<double> records{notes.slice_columns({0, k}), notes.slice_columns({k, k})};
    const MapReduceJob job{ClassRanges{}, Keyed<Max<double>>{2 * k, k}};
    add_table(tile, table::Ranges{}, job.accumulate(level, records), part<0>);
  }
}

/// A tile map. `note_width` is how many numbers the first map notes for each row.
struct SurveyTile {
  Index note_width;

  template <class AnyTile>
  void operator()(const AnyTile& tile, SurveyState state) const {
    const auto& rows = tile.records();
    MatrixBuffer<double> notes{tile.level(), rows.size(), note_width, Allocation::scratch};
    state.notes.cells = notes.view();
    if constexpr (detail::is_sparse_rows<std::remove_cvref_t<decltype(rows)>>) {
      if constexpr (AnyTile::space == Space::device) {
        if (!state.origin.empty())
          return for_each_expanded(tile.level(), rows, [&](const auto& dense) { survey_rows(tile, dense, state); });
      }
      for_each_centred(tile.level(), rows, state.taken, cells_at_a_time(state.matrix.rows() * state.matrix.columns()),
                       [&](const auto& centred) { survey_rows(tile, centred, state); });
    } else {
      survey_rows(tile, rows, state);
    }
  }
};

/// The centre, then the coefficients of the point and of each of the steps, and then their intercepts.
std::vector<double> stacked(const Point& point, const std::vector<View<const double>>& steps) {
  const Index coefficients = point.scores() * point.columns();
  std::vector<double> cells = point.centre;
  cells.insert(cells.end(), point.values.begin(), point.values.begin() + coefficients);
  for (const View<const double> step : steps) cells.insert(cells.end(), step.begin(), step.begin() + coefficients);
  cells.insert(cells.end(), point.values.begin() + coefficients, point.values.end());
  for (const View<const double> step : steps) cells.insert(cells.end(), step.begin() + coefficients, step.end());
  return cells;
}

template <class Sums>
Survey survey_from(const Sums& sums) {
  const auto cells_of = [&](auto i) {
    const auto table = sums.totals().matrix(i);
    return std::vector<double>(table.data(), table.data() + table.rows() * table.columns());
  };
  std::vector<double> gradient = cells_of(table::Slopes{});
  gradient.insert(gradient.end(), sums[table::InterceptSlopes{}].begin(), sums[table::InterceptSlopes{}].end());
  return {.loss = sums[table::Losses{}],
          .hits = sums[table::Hits{}],
          .misses = sums[table::Misses{}],
          .gradient = std::move(gradient),
          .features = cells_of(table::Features{}),
          .ones = cells_of(table::Ones{}),
          .squares = cells_of(table::Squares{}),
          .reach = -sums[table::NegativeReach{}],
          .most_gained = sums[table::Gained{}],
          .most_lost = sums[table::Lost{}],
          .resolved_share = sums[table::Rises{}] > 0 ? sums[table::ResolvedRises{}] / sums[table::Rises{}] : 0,
          .ranges = cells_of(table::Ranges{})};
}

}  // namespace

Survey survey(const Level& level, const detail::RowsVariant& rows, const Point& point, const Probe& probe,
              const std::vector<double>& step) {
  const Index d = point.columns();
  const Index k = point.scores();
  const Index size = std::ssize(point.values);
  std::vector<View<const double>> steps;
  for (Index first = 0; first < std::ssize(step); first += size) steps.emplace_back(step.data() + first, size);
  const Index all_scores = k * (1 + std::ssize(steps));
  Buffer<double> model{level, d + all_scores * (d + 1), Allocation::scratch};
  model.assign(stacked(point, steps));

  const bool is_sparse = std::visit([&](const auto& typed) { return stay_sparse(level, typed); }, rows);
  const SurveyState state{.probe = probe,
                          .scores = k,
                          .has_step = std::ssize(steps) > (probe.detail == Detail::product ? 1 : 0),
                          .matrix = {model.data() + d, all_scores, d},
                          .intercepts = model.view().slice({d + all_scores * d, all_scores}),
                          .origin = model.view().slice({0, is_sparse ? 0 : d}),
                          .taken = model.view().slice({0, is_sparse ? length_without_zeros(point.centre) : 0})};

  const Index blocks = blocks_of(probe.loss, k);
  const Index keys = blocks * probe.block_rows(d);
  const bool finds_ranges = probe.detail == Detail::ranges;
  const auto tables =
      survey_tables(probe.detail == Detail::none || finds_ranges ? 0 : k, d, VectorSum<double>{keys * d},
                    VectorSum<double>{keys}, VectorSum<double>{probe.detail == Detail::diagonal ? keys * d : 0},
                    Vector<Max<double>>{finds_ranges ? 2 * k * k : 0});
  const Index note_width = finds_ranges ? 2 * k : keys > 0 ? blocks : 0;
  const Index count = std::visit([](const auto& typed) { return typed.size(); }, rows);
  const Index tile_rows = note_width > 0 ? even_run(count, cells_at_a_time(2 * keys * d) / note_width + 1) : 0;
  const MapReduceJob job{Tiled{SurveyTile{note_width}, {.rows = tile_rows}}, tables};
  return survey_from(
      detail::dispatch_rows(level, rows, [&](const auto& on, const auto& typed) { return job.run(on, typed, state); }));
}

}  // namespace metamr::smooth
