#pragma once

#include <algorithm>

#include "jobs/cnn/passes.hpp"
#include "jobs/cnn/tails.hpp"
#include "jobs/cnn/workspace.hpp"

namespace metamr::cnn {

/// `Operations` is as for NetworkPassWith.
template <class Operations, class T = typename Operations::Value>
class ConvolutionPassWith final : public ConvolutionPass<T> {
  using Stored = typename Operations::Stored;

 public:
  ConvolutionPassWith(const Level& leaf, const Convolution& convolution, Precision precision)
      : operations_(leaf), convolution_(convolution), product_(leaf, convolution, precision) {}

  void run(const Rows<T>& rows, const InputGradient<T>& input, T* gradient) override {
    [[maybe_unused]] const typename Operations::Scope scope{};
    const Index widest = std::max(rows.x.columns(), rows.y.columns());
    const Index step = std::min(Operations::images_in_pass(widest), Operations::images_in_product(convolution_));
    const Stored* weights = nullptr;
    if (input.to.rows() > 0) {
      weights = as_stored<Operations, T>(operations_, {input.parameters.data(), 1, convolution_.weights()}, weights_);
    }
    for (Index first = 0; first < rows.size(); first += step) {
      const Extent part{first, std::min(step, rows.size() - first)};
      const Stored* const after = as_stored(operations_, rows.y.slice(part), after_);
      joined(operations_, [&] {
        product_.add_weight_gradient(part.count, as_stored(operations_, rows.x.slice(part), images_), after, gradient);
        if (product_.sums_biases()) return;
        with_channel_run<Operations>(convolution_.filters, [&](auto run) {
          operations_.add_rows(GradientBefore<T, Stored, decltype(run)::value>{Activation::none, after, nullptr},
                               part.count * rows.y.columns() / convolution_.filters, convolution_.filters,
                               gradient + convolution_.weights());
        });
      });
      if (weights != nullptr) write_input_gradient(after, weights, input.to.slice(part));
    }
  }

 private:
  void write_input_gradient(const Stored* after, const Stored* weights, MatrixView<T> to) {
    if (is_usable<Stored>(to)) {
      return product_.input_gradient(to.rows(), after, weights, reinterpret_cast<Stored*>(to.data()));
    }
    const Index size = to.rows() * to.columns();
    product_.input_gradient(to.rows(), after, weights, images_.reserve(operations_.leaf(), size));
    operations_.each(size, Convert<T, Stored, T>{{images_.data(), to.rows(), to.columns()}, to});
  }

  Operations operations_;
  Convolution convolution_;
  typename Operations::Product product_;
  Workspace<Stored> images_;
  Workspace<Stored> after_;
  Workspace<Stored> weights_;
};

}  // namespace metamr::cnn
