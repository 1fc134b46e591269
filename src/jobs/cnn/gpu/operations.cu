#include <cuda_bf16.h>

#include <optional>
#include <type_traits>

#include "jobs/cnn/convolution_pass.hpp"
#include "jobs/cnn/gpu/column_sums.cuh"
#include "jobs/cnn/gpu/first_stage.cuh"
#include "jobs/cnn/gpu/product.hpp"
#include "jobs/cnn/gpu/side_stream.hpp"
#include "jobs/cnn/gpu/tiled_convolution.hpp"
#include "jobs/cnn/gpu/unfolding.hpp"
#include "jobs/cnn/network_pass.hpp"
#include "metamr/cuda/cuda.cuh"

namespace metamr::cnn {
namespace {

template <class T, class Stored>
struct AddValues {
  const Stored* from;
  T* to;

  METAMR_HD void operator()(Index i) const { to[i] += static_cast<T>(from[i]); }
};

/// Where the gradients of parameters are queued. In double, products take turns with one buffer, and so one stream.
template <class T>
class Beside {
 public:
  static constexpr bool overlaps = std::is_same_v<T, float>;

  explicit Beside(const Level& leaf) : leaf_(leaf), side_(overlaps ? &SideStream::of(leaf) : nullptr) {}

  const DeviceLevel& level() const { return overlaps ? side_->level() : leaf_; }
  const DeviceLevel& follow() const { return overlaps ? side_->follow(leaf_) : leaf_; }

  void join() const {
    if (overlaps) side_->join(leaf_);
  }

 private:
  DeviceLevel leaf_;
  SideStream* side_;
};

/// Adds column sums, always on the same stream.
class RowAdder {
 public:
  template <class Source>
  void add(const Level& on, const Source& source, Index rows, Index width, typename Source::Cell* to) {
    add_column_sums(CudaScope{on}, source, rows, width, to, [&](Index bytes) { return sums_.reserve(on, bytes); });
  }

 private:
  Workspace<std::byte> sums_;
};

/// cuDNN has no repeatable weight gradient in double, so there cuBLAS does all three products, on unfolded windows.
template <class T, class Stored>
class GpuProduct {
  static constexpr bool is_double = std::is_same_v<Stored, double>;
  static constexpr bool may_tile = std::is_same_v<Stored, float>;
  static constexpr Element element = is_double ? Element::f64 : may_tile ? Element::f32 : Element::bf16;

 public:
  GpuProduct(const Level& leaf, const Convolution& convolution, Precision precision)
      : leaf_(leaf),
        beside_(leaf),
        unfolding_(convolution),
        unfolds_(is_double && !is_pointwise(convolution)),
        library_(library_product(leaf, is_double ? Convolution{unfolding_.patches, convolution.filters} : convolution,
                                 element, precision)),
        library_beside_(is_double ? library_ : library_product(beside_.level(), convolution, element, precision)),
        gradient_(leaf, is_double || is_pointwise(convolution) ? 0 : convolution.weights(), Allocation::uninitialised) {
    if (may_tile && precision == Precision::tf32) offers_ = tiled_.emplace(leaf, convolution).offers();
  }

  bool sums_biases() const { return offers_.parameter_gradient; }

  void forward(Index images, const Stored* input, const Stored* weights, Stored* output) {
    if constexpr (may_tile) {
      if (offers_.forward) return tiled_->forward(images, input, weights, {}, output);
    }
    library_->forward(images, patches_of(images, input), weights, output);
  }

  /// False, with nothing queued, if no kernel does both.
  bool forward_with_tail(Index images, const Stored* input, const Stored* weights, const T* biases, const Tail& tail,
                         Stored* output, Winner* winners) {
    const bool takes = tail.pooling == Pooling::none ? offers_.forward : offers_.pooled_forward && tail.halves();
    if constexpr (may_tile) {
      if (takes) tiled_->forward(images, input, weights, {tail.activation, biases, winners}, output);
    }
    return takes;
  }

  void add_weight_gradient(Index images, const Stored* input, const Stored* after, T* gradient) {
    const DeviceLevel& on = beside_.follow();
    if constexpr (may_tile) {
      if (offers_.parameter_gradient) {
        const MatrixView<const T> partials = tiled_->parameter_gradient(on, images, input, after);
        return adder_.add(on, PlainCells<T>{partials.data()}, partials.rows(), partials.columns(), gradient);
      }
    }
    if (gradient_.size() == 0)
      return library_beside_->add_weight_gradient(images, patches_of(images, input), after, gradient);
    library_beside_->weight_gradient(images, input, after, gradient_.data());
    for_each(on, gradient_.size(), AddValues<T, Stored>{gradient_.data(), gradient});
  }

  /// Goes on through the activation that gave the input. False, with nothing queued, if no kernel does both.
  bool input_gradient_through(Activation activation, const Stored* input, Index images, const Stored* after,
                              const Stored* weights, Stored* before) {
    if constexpr (may_tile) {
      if (offers_.input_gradient)
        tiled_->input_gradient(images, after, weights, {.activation = activation, .results = input}, before);
    }
    return offers_.input_gradient;
  }

  void input_gradient(Index images, const Stored* after, const Stored* weights, Stored* before) {
    if (input_gradient_through(Activation::none, nullptr, images, after, weights, before)) return;
    Stored* const patches = unfolds_ ? patches_.reserve(leaf_, images * unfolding_.patches.size()) : before;
    library_->input_gradient(images, after, weights, patches);
    if constexpr (is_double) {
      if (unfolds_) for_each(leaf_, images * unfolding_.input.size(), Fold<Stored>{unfolding_, patches, before});
    }
  }

 private:
  const Stored* patches_of([[maybe_unused]] Index images, const Stored* input) {
    if (!unfolds_) return input;
    if constexpr (is_double) {
      const Index size = images * unfolding_.patches.size();
      for_each(leaf_, size, Unfold<Stored>{unfolding_, input, patches_.reserve(leaf_, size)});
    }
    return patches_.data();
  }

  DeviceLevel leaf_;
  Beside<T> beside_;
  Unfolding unfolding_;
  bool unfolds_;
  std::shared_ptr<LibraryProduct> library_;
  std::shared_ptr<LibraryProduct> library_beside_;
  std::optional<TiledConvolution> tiled_;
  TiledConvolution::Offers offers_;
  RowAdder adder_;
  Buffer<Stored> gradient_;  ///< for cuDNN, which overwrites it
  Workspace<Stored> patches_;
};

template <class T, class StoredValue>
class GpuOperations {
 public:
  using Value = T;
  using Stored = StoredValue;
  using Product = GpuProduct<T, Stored>;
  static constexpr int channel_run = 8;
  static constexpr bool may_fuse = std::is_same_v<T, float>;
  static constexpr bool overlaps = Beside<T>::overlaps;

  struct Scope {};

  explicit GpuOperations(const Level& leaf) : leaf_(leaf), beside_(leaf) {}

  const Level& leaf() const { return leaf_; }
  static Index images_in_pass(Index values) { return std::max<Index>((Index{1} << 28) / values, 1); }

  /// An even count keeps the next images aligned.
  static Index images_in_product(const Convolution& convolution) {
    if (sizeof(T) == 4) return Index{1} << 30;
    return 2 * ((Index{1} << 24) / Unfolding{convolution}.patches.size() + 1);
  }

  static bool fuses(const Stage& stage) { return first_stage::fits(stage); }

  template <class Function>
  void each(Index count, const Function& function) const {
    for_each(leaf_, count, function);
  }

  template <class Source>
  void add_rows(const Source& source, Index rows, Index width, typename Source::Cell* to) {
    adder_beside_.add(beside_.follow(), source, rows, width, to);
  }

  void join() const { beside_.join(); }

  void fused_forward(const Stage& stage, Index images, const Stored* input, const T* parameters, Stored* output,
                     Winner* winners) const {
    first_stage::start<Stored>(leaf_, stage, images, {{}, input, parameters, output, winners, nullptr, nullptr});
  }

  void fused_backward(const Stage& stage, Index images, const Stored* input, const Stored* output,
                      const Winner* winners, const Stored* after, T* gradient) {
    const Index rows = first_stage::partial_rows(leaf_, images);
    T* const partials = partials_.reserve(leaf_, rows * stage.parameters.count);
    first_stage::start<Stored>(
        leaf_, stage, images,
        {{}, input, nullptr, const_cast<Stored*>(output), const_cast<Winner*>(winners), after, partials});
    adder_.add(leaf_, PlainCells<T>{partials}, rows, stage.parameters.count, gradient);
  }

 private:
  DeviceLevel leaf_;
  Beside<T> beside_;
  RowAdder adder_;
  RowAdder adder_beside_;
  Workspace<T> partials_;
};

template <class T, class Base, template <class, class> class Pass, class Description>
std::unique_ptr<Base> make(const Level& leaf, const Description& description, Precision precision) {
  if constexpr (std::is_same_v<T, float>) {
    if (precision == Precision::bf16) {
      return std::make_unique<Pass<GpuOperations<T, __nv_bfloat16>, T>>(leaf, description, precision);
    }
  }
  return std::make_unique<Pass<GpuOperations<T, T>, T>>(leaf, description, precision);
}

}  // namespace

template <class T>
std::unique_ptr<NetworkPass<T>> GpuPasses<T>::of(const Level& leaf, const Plan& plan, Precision precision) {
  return make<T, NetworkPass<T>, NetworkPassWith>(leaf, plan, precision);
}

template <class T>
std::unique_ptr<ConvolutionPass<T>> GpuPasses<T>::of(const Level& leaf, const Convolution& convolution,
                                                     Precision precision) {
  return make<T, ConvolutionPass<T>, ConvolutionPassWith>(leaf, convolution, precision);
}

template struct GpuPasses<float>;
template struct GpuPasses<double>;

}  // namespace metamr::cnn
