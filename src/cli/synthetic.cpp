#include "cli/synthetic.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

#include "metamr/core/random.hpp"

namespace metamr::cli {
namespace {

constexpr double coefficient_range = 2;
constexpr double center_range = 10;
constexpr Index most_truth = Index{1} << 27;

/// Standard normal, by the Box-Muller transform.
void fill_normal(std::uint64_t seed, std::span<double> values) {
  for (std::size_t i = 0; i < values.size(); i += 2) {
    const double radius = std::sqrt(-2 * std::log(1 - random_uniform(seed, i)));
    const double angle = 2 * std::numbers::pi * random_uniform(seed, i + 1);
    values[i] = radius * std::cos(angle);
    if (i + 1 < values.size()) values[i + 1] = radius * std::sin(angle);
  }
}

}  // namespace

Synthetic::Synthetic(const GenerateCommand& options)
    : kind_(options.kind),
      columns_(options.columns),
      centers_(kind_ == DataKind::linear ? 1 : options.centers),
      noise_(options.noise.value_or(kind_ == DataKind::linear ? 0.1 : 1)),
      row_seed_(random_bits(options.seed, 0)) {
  if (centers_ * columns_ > most_truth) detail::fail("the centres would take over 1 GiB; lower --centers or --columns");
  const double range = kind_ == DataKind::linear ? coefficient_range : center_range;
  const auto draw = [&, seed = random_bits(options.seed, 1)](Index i) {
    return range * (2 * random_uniform(seed, i) - 1);
  };
  intercept_ = draw(0);
  for (Index i = 1; i <= centers_ * columns_; ++i) truth_.push_back(draw(i));
}

std::vector<std::string> Synthetic::names() const {
  std::vector<std::string> names;
  names.reserve(static_cast<std::size_t>(columns_) + 1);
  for (Index column = 0; column < columns_; ++column) names.push_back(detail::text('x', column));
  if (kind_ != DataKind::blobs) names.emplace_back(kind_ == DataKind::linear ? "y" : "label");
  return names;
}

void Synthetic::fill(Index row, std::span<double> cells) const {
  const std::uint64_t seed = random_bits(row_seed_, 2 * row);
  fill_normal(seed, cells);
  if (kind_ == DataKind::linear) {
    cells.back() = std::inner_product(truth_.begin(), truth_.end(), cells.begin(), intercept_) + noise_ * cells.back();
    return;
  }
  const auto center = static_cast<Index>(random_bits(row_seed_, 2 * row + 1) % centers_);
  for (Index i = 0; i < columns_; ++i) cells[i] = truth_[center * columns_ + i] + noise_ * cells[i];
  if (kind_ == DataKind::classes) cells.back() = static_cast<double>(center);
}

}  // namespace metamr::cli
