#pragma once

#include <cstddef>

#include "metamr/core/expression.hpp"
#include "metamr/detail/cuda/matrix/pass.hpp"

// Products in f16 halves are twice as quick as in tf32, but the halves span only 31 powers of two. So each column gets
// a scale from a sample of the rows, and each centre one from its factors. A sample promises nothing, so the kernels
// check each value, and take a misfit through slower arithmetic.

namespace metamr::detail {

inline constexpr int half_rows = 32;  ///< of a tile
inline constexpr int strip_columns = 32;
inline constexpr int group_strips = 4;  ///< for which a group of four warps keeps totals
inline constexpr int group_centres = 64;

/// Totals in registers take this many tiles before they go to their table, which bounds a float's rounding.
inline constexpr int half_tiles_per_save = 96;

/// Column c of a strip is split as x × factors[c] + addends[c], or as the square of that. The factors are powers of
/// two. Beyond the last column all are zeros.
struct alignas(16) StripScales {
  Pack<float, strip_columns> factors;
  Pack<float, strip_columns> addends;
  Pack<float, strip_columns> origins;
};

/// A score is its product × unit + offset. A product smaller than `least` may have lost digits.
struct alignas(16) CentreScale {
  float unit;
  float offset;
  float least;
};

/// The columns are whole strips: those of x, then any for its squares.
struct HalfTerms {
  int strips;        ///< of x
  int model_strips;  ///< for each 64 centres; even
  StripScales* of_scores;
  StripScales* of_totals;
  CentreScale* centres;  ///< padded to a multiple of 128, as is the model
  /// The factors' strips. Of a warp's 16 centres the even ones come first, so that a lane's two are neighbours.
  std::byte* model;
};

/// Whether `kernel` was compiled with the instructions for halves, and they can serve this problem.
bool suits_halves(const MatrixProblem<float>& problem, const void* kernel);

/// Owns a pass's HalfTerms.
class HalfModel {
 public:
  /// Queues working them out, after the pass's own terms.
  HalfModel(const DeviceLevel& level, const PassArguments<float>& pass, const MatrixView<const float>& x);

  const HalfTerms& terms() const { return terms_; }

 private:
  Buffer<float> memory_;
  HalfTerms terms_{};
};

/// What one group of four warps does in the fused route. Places are bytes into shared memory.
struct HalfRole {
  int team;
  int first_warp;  ///< of the team
  int first_centre;
  int first_row;     ///< of those that it splits
  int first_column;  ///< of x
  int first_strip;   ///< among those of x and of its squares
  int score_strips;
  int total_strips;
  bool squares;
  int model;
  int halves;
  int team_cells;  ///< the columns of the tables that the team has, and that this group writes
  int own_cells;
  int team_norms;
  int own_norms;
};

/// The start of a block's shared memory. The model follows, and then each team's strips of halves.
struct alignas(1024) HalfMemory {
  static constexpr int most_centres = 4 * group_centres;
  static constexpr int stride = most_centres + 20;  ///< a row ends in four terms of its norm for each group

  Pack<float, half_rows * stride> scores;
  Pack<float, half_rows * stride> weights;
  Pack<CentreScale, most_centres> centres;
  Pack<float, most_centres> floors;
  Pack<unsigned, 4 * 128> misfits;  ///< each thread's, of its last split
};

/// A team has a group for each 64 centres and 128 columns, with the squares as further columns.
struct HalfPlan {
  static constexpr int most_groups = 4;
  static constexpr int most_threads = 128 * most_groups;

  int teams = 0;  ///< in a block; 0 if none fits
  int team_threads = 0;
  int lanes = 0;       ///< for each record
  int split_rows = 0;  ///< that each group splits
  int parts = 0;       ///< tables of scores
  int model_bytes = 0;
  int bytes = 0;
  Pack<HalfRole, most_groups> roles{};
};

HalfPlan plan_halves(const MatrixProblem<float>& problem, Index rows, const CudaContext& cuda);

}  // namespace metamr::detail
