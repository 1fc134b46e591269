#pragma once

#include <array>
#include <vector>

#include "jobs/kmeans/assigner.hpp"
#include "jobs/kmeans/cpu/scaling.hpp"
#include "metamr/core/buffer.hpp"

namespace metamr::kmeans::cpu {

/// The centres in scaled coordinates, laid out for the screen, and how far they last moved.
///
/// Each centre keeps one slot. A panel is one or two vectors' worth of slots, stored column by column and times -2.
/// A group is a run of panels for which a row keeps one lower bound. A slot that is spare, or whose centre is too far
/// out for f32, scores a constant that is a lower bound for any such centre, and has infinite slack.
class PackedCenters {
 public:
  PackedCenters(const HostLevel& leaf, Scaling scaling, const AssignerOptions& options);

  void update(MatrixView<const double> centers);

  const Scaling& scaling() const { return scaling_; }
  Index columns() const { return std::ssize(scaling_.origin); }
  Index clusters() const { return clusters_; }
  Index panel_width() const { return panel_width_; }
  Index group_size() const { return group_size_; }
  Index groups() const { return divide_up(clusters_, group_size_); }

  /// Without the spare ones, which follow the last centre.
  Extent slots_of(Index group) const {
    return {group * group_size_, detail::lesser(group_size_, clusters_ - group * group_size_)};
  }

  // By slot.
  const float* panel(Index first_slot) const { return panels_.data() + first_slot * columns(); }
  const float* least_squares(Form form) const { return terms(form).least_squares.data(); }
  float slack(Index slot, Form form) const { return terms(form).slacks[slot]; }
  Label label_in(Index slot) const { return labels_[slot]; }

  // By label.
  View<const double> exact(Label label) const { return {exact_.data() + label * columns(), columns()}; }
  const float* rounded(Label label) const { return rounded_.data() + label * columns(); }
  Index slot_of(Label label) const { return slots_[label]; }
  Index group_of(Label label) const { return groups_[label]; }
  const float* drifts() const { return drifts_.data(); }  ///< upper bounds

  float group_drift(Index group) const { return group_drifts_[group]; }

 private:
  /// By slot, as the Scaling gives them.
  struct FormTerms {
    std::vector<float> least_squares;
    std::vector<float> slacks;
  };

  const FormTerms& terms(Form form) const { return terms_[static_cast<int>(form)]; }

  template <int Bytes>
  void take(Label label, View<const double> center);
  void choose_slots();
  void pack(Index slot);

  HostLevel leaf_;
  Scaling scaling_;
  Index clusters_;
  bool keeps_bounds_;
  Index panel_width_;
  Index group_size_;
  Buffer<double> exact_;
  Buffer<float> rounded_;
  Buffer<float> panels_;
  std::vector<float> squares_;  // by label; infinite if too far out
  std::vector<float> drifts_;
  std::vector<float> group_drifts_;
  std::array<FormTerms, 2> terms_;
  std::vector<Label> labels_;  // empty before the first update
  std::vector<Label> slots_;
  std::vector<Label> groups_;
};

}  // namespace metamr::kmeans::cpu
