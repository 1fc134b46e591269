#include <omp.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "jobs/algebra/dense.hpp"
#include "jobs/cnn/convolution_pass.hpp"
#include "jobs/cnn/network_pass.hpp"
#include "metamr/core/vector_width.hpp"

namespace metamr::cnn {
namespace {

/// Lays out each place of the window as a row, so that BLAS can do the products.
template <class T>
class CpuProduct {
 public:
  CpuProduct(Level leaf, const Convolution& convolution, Precision /*precision*/)
      : leaf_(std::move(leaf)), shape_(convolution), output_(convolution.output()), depth_(convolution.filter_size()) {}

  static bool sums_biases() { return false; }

  void forward(Index images, const T* input, const T* weights, T* output) {
    algebra::multiply<T>({patches_of(images, input)}, {weights, true}, depth_, 0,
                         {output, rows(images), shape_.filters});
  }

  void add_weight_gradient(Index images, const T* input, const T* after, T* gradient) {
    algebra::multiply<T>({after, true}, {patches_of(images, input)}, rows(images), 1,
                         {gradient, shape_.filters, depth_});
  }

  void input_gradient(Index images, const T* after, const T* weights, T* before) {
    T* const patches = is_pointwise(shape_) ? before : patches_.reserve(leaf_, rows(images) * depth_);
    algebra::multiply<T>({after}, {weights}, shape_.filters, 0, {patches, rows(images), depth_});
    if (patches == before) return;
    std::fill_n(before, images * shape_.input.size(), T{});
    const auto add = [=](Index patch, Index image, Index count) {
      METAMR_VECTOR_LOOP
      for (Index i = 0; i < count; ++i) before[image + i] += patches[patch + i];
    };
    for_each_run(images, add, [](Index /*patch*/, Index /*count*/) {});
  }

 private:
  Index rows(Index images) const { return images * output_.pixels(); }

  const T* patches_of(Index images, const T* input) {
    if (is_pointwise(shape_)) return input;
    T* const patches = patches_.reserve(leaf_, rows(images) * depth_);
    const auto copy = [=](Index patch, Index image, Index count) {
      METAMR_VECTOR_LOOP
      for (Index i = 0; i < count; ++i) patches[patch + i] = input[image + i];
    };
    for_each_run(images, copy, [=](Index patch, Index count) { std::fill_n(patches + patch, count, T{}); });
    return patches;
  }

  /// Calls `inside(offset in the patches, offset in the images, count)` for each run of values that the two share,
  /// and `outside(offset in the patches, count)` for the padding.
  template <class Inside, class Outside>
  void for_each_run(Index images, const Inside& inside, const Outside& outside) const {
    with_widest_vectors([&, in = shape_.input, out = output_, window = shape_.window](auto /*bytes*/) {
      const Index line_values = window.size.across * in.channels;
      Index patch = 0;
      for (Index line = 0; line < images * out.height; ++line) {
        const Index top = line % out.height * window.stride.down - window.padding.down;
        const Index image = line / out.height * in.size();
        for (Index pixel = 0; pixel < out.width; ++pixel) {
          const Index left = pixel * window.stride.across - window.padding.across;
          const bool is_one_run = window.dilation.across == 1 && left >= 0 && left + window.size.across <= in.width;
          for (Index i = 0; i < window.size.down; ++i, patch += line_values) {
            const Index y = top + i * window.dilation.down;
            const Index start = image + y * in.width * in.channels;
            if (y < 0 || y >= in.height) {
              outside(patch, line_values);
            } else if (is_one_run) {
              inside(patch, start + left * in.channels, line_values);
            } else {
              for (Index j = 0, x = left; j < line_values; j += in.channels, x += window.dilation.across) {
                x < 0 || x >= in.width ? outside(patch + j, in.channels)
                                       : inside(patch + j, start + x * in.channels, in.channels);
              }
            }
          }
        }
      }
    });
  }

  Level leaf_;
  Convolution shape_;
  ImageShape output_;
  Index depth_;
  Workspace<T> patches_;
};

/// One thread's: the tile maps give each thread tiles of its own.
template <class T>
class CpuOperations {
 public:
  using Value = T;
  using Stored = T;
  using Product = CpuProduct<T>;
  static constexpr int channel_run = 16;
  static constexpr bool may_fuse = false;
  static constexpr bool overlaps = false;

  struct Scope {
    Scope() {
      if (omp_in_parallel() == 0) one_thread.emplace(1);
    }

    std::optional<algebra::BlasThreads> one_thread;
  };

  explicit CpuOperations(Level leaf) : leaf_(std::move(leaf)) {}

  const Level& leaf() const { return leaf_; }

  /// Enough for a dense layer's weights to be worth reading.
  static Index images_in_pass(Index values) { return std::clamp<Index>((Index{1} << 22) / values, 1, 64); }

  static Index images_in_product(const Convolution& convolution) {
    constexpr Index cached_values = 1 << 16;
    const Index values = convolution.output().pixels() * (convolution.filter_size() + convolution.filters);
    return std::max(cached_values, convolution.weights()) / values + 1;
  }

  template <class Function>
  static void each(Index count, const Function& function) {
    with_widest_vectors([&](auto /*bytes*/) {
      const Function own = function;
      for (Index i = 0; i < count; ++i) own(i);
    });
  }

  template <class Source>
  static void add_rows(const Source& source, Index rows, Index width, typename Source::Cell* to) {
    each(width / Source::run, [=](Index item) {
      Channels<typename Source::Cell, Source::run> sums{};
      for (Index row = 0; row < rows; ++row) {
        const auto cells = source(row * width + item * Source::run);
        for (int i = 0; i < Source::run; ++i) sums.values[i] = sums.values[i] + cells.values[i];
      }
      for (int i = 0; i < Source::run; ++i) to[item * Source::run + i] = to[item * Source::run + i] + sums.values[i];
    });
  }

  static void join() {}

 private:
  Level leaf_;
};

}  // namespace

template <class T>
std::unique_ptr<NetworkPass<T>> CpuPasses<T>::of(const Level& leaf, const Plan& plan, Precision precision) {
  return std::make_unique<NetworkPassWith<CpuOperations<T>>>(leaf, plan, precision);
}

template <class T>
std::unique_ptr<ConvolutionPass<T>> CpuPasses<T>::of(const Level& leaf, const Convolution& convolution,
                                                     Precision precision) {
  return std::make_unique<ConvolutionPassWith<CpuOperations<T>>>(leaf, convolution, precision);
}

template <class T>
double CpuPasses<T>::bytes_of(const Plan& plan, Index rows, bool goes_backward) {
  Index widest = 0;
  for (const Stage& stage : plan.stages)
    widest = std::max({widest, stage.input.size(), stage.tail.output.size(), stage.tail.raw.size()});
  const Index images = std::min(rows, CpuOperations<T>::images_in_pass(widest));
  auto values = static_cast<double>(images * (plan.stages.front().input.size() + (goes_backward ? 3 : 1) * widest));
  for (const Stage& stage : plan.stages) {
    const double winner = stage.tail.pooling == Pooling::max ? double{sizeof(Winner)} / sizeof(T) : 0;
    values += static_cast<double>(images * stage.tail.output.size()) * (1 + winner);
    if (!stage.has_product()) continue;
    const Convolution& convolution = stage.convolution;
    const bool is_aligned = stage.parameters.first * sizeof(T) % 16 == 0;
    if (!is_aligned) values += static_cast<double>(convolution.weights());
    if (is_pointwise(convolution)) continue;
    const Index pixels =
        std::min(images, CpuOperations<T>::images_in_product(convolution)) * convolution.output().pixels();
    values += static_cast<double>(pixels) * static_cast<double>(convolution.filter_size());
  }
  constexpr double blas_buffer = 0x1p22;
  return values * sizeof(T) + blas_buffer;
}

template struct CpuPasses<float>;
template struct CpuPasses<double>;

}  // namespace metamr::cnn
