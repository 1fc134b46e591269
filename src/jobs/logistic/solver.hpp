#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "jobs/logistic/frame.hpp"
#include "jobs/logistic/passes.hpp"
#include "jobs/smooth/converge.hpp"
#include "jobs/smooth/directions.hpp"

namespace metamr::logistic {

/// The searches of a fit.
template <class T, class Matrix>
class Searcher {
 public:
  Searcher(const Level& level, const Dataset<T, Matrix>& data, const ColumnMoments& moments,
           const LogisticOptions& options, Checkpoint& checkpoint)
      : level_(level), data_(data), moments_(moments), options_(options), checkpoint_(checkpoint) {}

  /// It refers to this object.
  smooth::Solver solver() {
    return {{smooth::Loss::logistic, options_.l2, options_.intercept, rounding_of<T>},
            data_.rows(),
            at_zero(),
            std::bind_front(&Searcher::survey, this),
            std::bind_front(&Searcher::search, this),
            std::bind_front(&Searcher::search_again, this),
            std::bind_front(&Searcher::centre_near, this),
            moments_.variance};
  }

  /// Collective. The model has no schema, and the objective and accuracy are left out.
  LogisticFit fit() {
    smooth::Outcome outcome =
        smooth::converge(level_, solver(), smooth::Point::zero(scores(), data_.columns()), options_.loop, checkpoint_);
    if (outcome.point != surveyed_ || loses_digits_uncentred(outcome.point)) score_.reset();
    return {.model = model_at(outcome.point.centre, std::move(outcome.point.values)),
            .report = std::move(outcome.report),
            .separable = outcome.separable};
  }

  /// Of the fitted model, if the check of convergence has measured it.
  const std::optional<LogisticScore>& score() const { return score_; }

 private:
  static constexpr bool is_sparse = detail::is_sparse_rows<Rows<T, Matrix>>;

  Index scores() const { return data_.outputs() > 2 ? data_.outputs() : 1; }
  double at_zero() const { return std::log(static_cast<double>(scores() + 1)); }

  static bool loses_digits_uncentred(const smooth::Point& point) {
    double shift = 0;
    for (Index i = 0; i < point.scores() * point.columns(); ++i)
      shift += std::abs(point.values[i] * point.centre[i % point.columns()]);
    return !(shift < 1e3);
  }

  smooth::Survey survey(const smooth::Point& point, const smooth::Probe& probe, const std::vector<double>& step) {
    smooth::Survey sums = smooth::survey(level_, data_.records(level_), point, probe, step);
    surveyed_ = point;
    score_ = {sums.loss / sums.weight(), sums.hits / sums.weight()};
    return sums;
  }

  double centre_near(Index column, double mean) const {
    return options_.intercept && moments_.can_centre(column) ? static_cast<T>(mean) : 0;
  }

  /// From 0, where the loss bends alike for all rows.
  Report search(const smooth::SearchOptions& own, smooth::Point& point) {
    const Index d = data_.columns();
    Frame frame = Frame::of<T>(moments_, d, scores(), options_.l2, options_.intercept);
    // A checkpoint of sparse rows that has no centre is about 0.
    const bool centres = !is_sparse || !checkpoint_.resumes() || checkpoint_.holds("centre");
    bool is_off_centre = false;
    for (Index j = 0; j < d; ++j) {
      point.centre[j] = centres && moments_.wants_centre(j) ? frame.centre[j] : 0;
      is_off_centre = is_off_centre || std::pow(frame.centre[j] - point.centre[j], 2) > moments_.variance[j];
    }
    std::vector<double> means(is_off_centre ? scores() * d : 0);
    for (Index i = 0; i < std::ssize(means); ++i) means[i] = frame.centre[i % d] - point.centre[i % d];

    const smooth::Directions leading = leading_directions(frame);
    for (Index i = 0; i < scores() * d; ++i) frame.preconditioner[i] *= leading.factor;

    Buffer<double> centre = upload(level_, point.centre);
    if (is_sparse && centres) checkpoint_.keep("centre", centre);
    const Buffer<double> diagonal = upload(level_, frame.preconditioner);
    const Buffer<double> means_on_level = upload(level_, means);
    const Buffer<double> directions = upload(level_, leading.rows);
    Buffer<double> product{level_, is_off_centre || directions.size() > 0 ? diagonal.size() : 0, Allocation::scratch};
    Buffer<double> halfway{level_, directions.size() > 0 ? scores() * d : 0, Allocation::scratch};
    return run(own, centre,
               {.diagonal = diagonal.view(),
                .means = {means_on_level.data(), means_on_level.size() / d, d},
                .product = product.view(),
                .halfway = halfway.view(),
                .directions = {directions.data(), directions.size() / d, d}},
               {}, point);
  }

  smooth::Directions leading_directions([[maybe_unused]] const Frame& frame) const {
    if constexpr (is_sparse) {
      return {};
    } else {
      const std::span<const double> diagonal{frame.preconditioner.data(), frame.centre.size()};
      return smooth::leading_directions(level_, data_.records(level_), data_.rows(),
                                        {Frame::most_curvature, frame.centre, diagonal});
    }
  }

  Report search_again(const smooth::SearchOptions& own, const smooth::Restart& restart, smooth::Point& point) {
    Buffer<double> product{level_, restart.start.size(), Allocation::scratch};
    return run(own, restart.centre, restart.preconditioner(product.view()), restart.start.to_vector(), point);
  }

  Report run(const smooth::SearchOptions& own, const Buffer<double>& centre,
             const smooth::Preconditioner& preconditioner, const std::vector<double>& start, smooth::Point& point) {
    const Update update{
        {options_.l2, scores(), moments_.weight}, preconditioner, at_zero(), rounding_of<T>, own.horizon};
    smooth::Minimum minimum =
        logistic::minimise(level_, data_.records(level_), centre, update, start, own.loop, checkpoint_);
    point = {centre.to_vector(), std::move(minimum.point)};
    return std::move(minimum.report);
  }

  const Level& level_;
  const Dataset<T, Matrix>& data_;
  const ColumnMoments& moments_;
  const LogisticOptions& options_;
  Checkpoint& checkpoint_;
  smooth::Point surveyed_;
  std::optional<LogisticScore> score_;  ///< there
};

}  // namespace metamr::logistic
