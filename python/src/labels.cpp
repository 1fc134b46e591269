#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "metamr/core/threads.hpp"
#include "metamr/core/vector_width.hpp"
#include "table.hpp"

// Class labels that are small whole numbers, at the speed of memory. NumPy would sort them, or take several passes.

namespace metamr::python {
namespace {

using Labels = nb::ndarray<nb::ro, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Classes = std::vector<std::int32_t>;

constexpr int largest_label = 1 << 16;
constexpr int mask_bits = 32;

/// Calls `work` with a view of the labels. Returns false if they are of none of these types.
template <class... Types>
bool visit_as(const Labels& labels, const auto& work) {
  const auto size = static_cast<Index>(labels.size());
  return (
      (labels.dtype() == nb::dtype<Types>() && (work(View{static_cast<const Types*>(labels.data()), size}), true)) ||
      ...);
}

bool visit_labels(const Labels& labels, const auto& work) {
  return visit_as<std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t, std::int64_t,
                  std::uint64_t, float, double>(labels, work);
}

int task_count(const Level& leaf, Index labels) {
  constexpr Index labels_per_thread = 1 << 17;
  return static_cast<int>(std::clamp<Index>(labels / labels_per_thread, 1, leaf.threads()));
}

struct Survey {
  double least = 0;
  double most = 0;
  std::uint32_t remainders = 0;  ///< a bit for each label, modulo `mask_bits`
  bool are_whole = true;
};

template <class Label>
Survey survey_of(View<const Label> labels) {
  Survey survey;
  with_widest_vectors([&](auto /*bytes*/) {
    Label least = labels[0];
    Label most = labels[0];
    std::uint32_t remainders = 0;
    int fractions = 0;
#pragma omp simd reduction(min : least) reduction(max : most) reduction(| : remainders, fractions)
    for (Index i = 0; i < labels.size(); ++i) {
      const Label label = labels[i];
      least = label < least ? label : least;
      most = label > most ? label : most;
      if constexpr (std::is_floating_point_v<Label>) {
        // The sum rounds a small label to a whole number, which its last bits then hold.
        constexpr Label shift = Label{1.5} / std::numeric_limits<Label>::epsilon();
        using Bits = std::conditional_t<sizeof(Label) == 4, std::uint32_t, std::uint64_t>;
        fractions |= (label + shift) - shift != label ? 1 : 0;
        remainders |= 1U << static_cast<std::uint32_t>(std::bit_cast<Bits>(label + shift)) % mask_bits;
      } else {
        remainders |= 1U << static_cast<std::uint32_t>(label) % mask_bits;
      }
    }
    survey = {static_cast<double>(least), static_cast<double>(most), remainders, fractions == 0};
  });
  return survey;
}

/// Where a label stands in a table that starts at `least`. It stays within that, even if the array changes meanwhile.
template <class Label>
std::size_t place_of(Label label, int least, std::size_t size) {
  return std::min<std::size_t>(static_cast<std::size_t>(static_cast<std::int64_t>(label) - least), size - 1);
}

template <class Label>
std::optional<Classes> classes_of(const Level& leaf, View<const Label> labels) {
  const int tasks = task_count(leaf, labels.size());
  std::vector<Survey> surveys(tasks);
  on_threads(tasks, [&](int task) { surveys[task] = survey_of(labels.slice(even_share(labels.size(), task, tasks))); });
  Survey all = surveys.front();
  for (const Survey& part : surveys) {
    all = {std::min(all.least, part.least), std::max(all.most, part.most), all.remainders | part.remainders,
           all.are_whole && part.are_whole};
  }
  if (!all.are_whole || all.least < -largest_label || all.most > largest_label) return std::nullopt;

  const auto least = static_cast<int>(all.least);
  const int span = static_cast<int>(all.most) - least + 1;
  std::vector<std::uint8_t> is_seen(span);
  if (span <= mask_bits) {
    for (int i = 0; i < span; ++i) is_seen[i] = all.remainders >> static_cast<std::uint32_t>(least + i) % mask_bits & 1;
  } else {
    int unseen = span;
    for (Index i = 0; i < labels.size() && unseen > 0; ++i)
      unseen -= 1 - std::exchange(is_seen[place_of(labels[i], least, span)], 1);
  }
  Classes classes;
  for (int i = 0; i < span; ++i) {
    if (is_seen[i] != 0) classes.push_back(least + i);
  }
  return classes;
}

/// The distinct labels in rising order, if there are any and all are small whole numbers.
std::optional<Classes> small_classes(const Level& leaf, const Labels& labels) {
  std::optional<Classes> classes;
  if (labels.size() > 0) visit_labels(labels, [&](auto typed) { classes = classes_of(leaf, typed); });
  return classes;
}

/// Writes `numbers[j]` for each label that is `classes[j]`, where those are from `small_classes`.
template <class T>
void number_labels(const Level& leaf, const Labels& labels, const Classes& classes, const Classes& numbers,
                   const nb::ndarray<T, nb::ndim<1>, nb::c_contig, nb::device::cpu>& out) {
  if (classes.empty() || !std::ranges::is_sorted(classes) || numbers.size() != classes.size() ||
      out.size() != labels.size()) {
    throw Error{"the classes or their numbers do not fit the labels"};
  }
  const int least = classes.front();
  std::vector<T> table(classes.back() - least + 1);
  for (std::size_t j = 0; j < classes.size(); ++j) table[classes[j] - least] = static_cast<T>(numbers[j]);
  const bool is_known = visit_labels(labels, [&](auto typed) {
    const int tasks = task_count(leaf, typed.size());
    on_threads(tasks, [&](int task) {
      const Extent part = even_share(typed.size(), task, tasks);
      std::ranges::transform(typed.slice(part), out.data() + part.first,
                             [&](auto label) { return table[place_of(label, least, table.size())]; });
    });
  });
  if (!is_known) throw Error{"the labels are no numbers"};
}

}  // namespace

void bind_labels(nb::module_& module) {
  module.def("small_classes", small_classes, "leaf"_a, "labels"_a.noconvert(), WithoutGil{});
  const auto bind = [&](auto function) {
    module.def("number_labels", function, "leaf"_a, "labels"_a.noconvert(), "classes"_a, "numbers"_a,
               "out"_a.noconvert(), WithoutGil{});
  };
  bind(number_labels<float>);
  bind(number_labels<double>);
}

}  // namespace metamr::python
