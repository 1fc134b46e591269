#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "jobs/cnn/passes.hpp"
#include "jobs/cnn/tails.hpp"
#include "jobs/cnn/workspace.hpp"

namespace metamr::cnn {

/// `Operations` gives what differs between levels:
///   Value, Stored, channel_run      the types of arithmetic and of images, and a functor's widest item
///   Scope                           is held during a pass
///   Product                         a convolution's three products. If `may_fuse`, they may take in a tail
///   each(count, f)                  calls f(i) for each i
///   add_rows(source, rows, width, to)   adds a matrix's column sums
///   overlaps, join()                if set, `add_rows` and weight gradients run beside all else until `join`
///   images_in_pass(values), images_in_product(convolution)   how many to take at once
///   fuses(stage), fused_forward, fused_backward   a first stage in one kernel each way, if `may_fuse`
template <class Operations, class T = typename Operations::Value>
class NetworkPassWith final : public NetworkPass<T> {
  using Stored = typename Operations::Stored;
  using Product = typename Operations::Product;

 public:
  NetworkPassWith(const Level& leaf, const Plan& plan, Precision precision) : operations_(leaf) {
    for (const Stage& stage : plan.stages) {
      Step& step = steps_.emplace_back(Step{stage});
      if constexpr (Operations::may_fuse) step.fused = steps_.size() == 1 && Operations::fuses(stage);
      if (stage.has_product() && !step.fused)
        step.product = std::make_unique<Product>(leaf, stage.convolution, precision);
      widest_ =
          std::max({widest_, stage.input.size(), stage.tail.output.size(), step.fused ? 0 : stage.tail.raw.size()});
    }
    gradients_.resize(Operations::overlaps ? steps_.size() + 1 : 2);
  }

  void run(const Rows<T>& rows, const NetworkState<T>& state, const NetworkOutputs<T>& to) override {
    [[maybe_unused]] const typename Operations::Scope scope{};
    state_ = state;
    for (Step& step : steps_) {
      if (!step.product) continue;
      const MatrixView<const T> weights{parameters_of(step), 1, step.convolution.weights()};
      step.weights = as_stored(operations_, weights, step.weight_room);
    }
    const Index classes = steps_.back().tail.output.size();
    const Index most = Operations::images_in_pass(widest_);
    for (Index first = 0; first < rows.size(); first += most) {
      rows_ = rows.slice({first, std::min(most, rows.size() - first)});
      const Stored* values = as_stored(operations_, rows_.x, input_, state.shift, state.scale);
      for (Step& step : steps_) {
        step.input_values = values;
        values = step.result = forward(step, values);
      }

      NetworkLoss* const losses = to.loss != nullptr ? losses_.reserve(leaf(), images()) : nullptr;
      Stored* const slopes = !to.gradient.empty() ? gradient_room(0, classes) : nullptr;
      T* const probabilities = to.probabilities.empty() ? nullptr : &to.probabilities[first * classes];
      std::int32_t* const labels = to.labels.empty() ? nullptr : &to.labels[first];
      operations_.each(
          images(), SoftmaxLoss<T, Stored>{rows_, {values, images(), classes}, losses, slopes, probabilities, labels});
      joined(operations_, [&] {
        if (losses != nullptr) operations_.add_rows(PlainCells<NetworkLoss>{losses}, images(), 1, to.loss);
        if (slopes != nullptr) backward(to, slopes, first + most >= rows.size());
      });
    }
  }

 private:
  struct Step : Stage {
    bool fused = false;
    std::unique_ptr<Product> product{};
    Workspace<Stored> weight_room{};
    Workspace<Stored> output{};
    Workspace<Winner> winners{};
    Workspace<Stored> raw_gradient{};  ///< if work overlaps
    const Stored* weights = nullptr;
    const Stored* input_values = nullptr;
    const Stored* result = nullptr;
  };

  const Level& leaf() const { return operations_.leaf(); }
  Index images() const { return rows_.size(); }
  const T* parameters_of(const Step& step) const { return state_.parameters.data() + step.parameters.first; }
  bool drops(const Step& step) const { return step.drop > 0 && state_.dropout_seed != nullptr; }

  void drop(const Step& step, const Stored* from, Stored* to) {
    const auto number = static_cast<std::uint64_t>(&step - steps_.data());
    const auto width = static_cast<unsigned>(step.input.size());
    operations_.each(images() * width, Drop<T, Stored>{rows_, width, state_.dropout_seed, number, step.drop, from, to});
  }

  /// Calls `work(some images)`, with so few that a product's result is still in cache for its tail.
  template <class Work>
  void in_chunks(const Step& step, const Work& work) {
    const Index most = step.product ? Operations::images_in_product(step.convolution) : images();
    for (Index first = 0; first < images(); first += most) work(Extent{first, std::min(most, images() - first)});
  }

  static Winner* winners_of(Step& step, Extent part) {
    return step.tail.pooling == Pooling::max ? step.winners.data() + part.first * step.tail.output.size() : nullptr;
  }

  const Stored* forward(Step& step, const Stored* input) {
    const Tail& tail = step.tail;
    if (!step.has_product() && tail.is_identity() && !drops(step)) return input;
    Stored* const output = step.output.reserve(leaf(), images() * tail.output.size());
    if (tail.pooling == Pooling::max) step.winners.reserve(leaf(), images() * tail.output.size());
    if (drops(step)) {
      drop(step, input, output);
    } else if (step.fused) {
      if constexpr (Operations::may_fuse) {
        operations_.fused_forward(step, images(), input, parameters_of(step), output, step.winners.data());
      }
    } else {
      in_chunks(step, [&](Extent part) { forward_chunk(step, part); });
    }
    return output;
  }

  void forward_chunk(Step& step, Extent part) {
    const Tail& tail = step.tail;
    Stored* const output = step.output.data() + part.first * tail.output.size();
    const Stored* raw = step.input_values + part.first * step.input.size();
    const T* biases = nullptr;
    if (step.product) {
      biases = parameters_of(step) + step.convolution.weights();
      if constexpr (Operations::may_fuse) {
        if (step.product->forward_with_tail(part.count, raw, step.weights, biases, tail, output,
                                            winners_of(step, part))) {
          return;
        }
      }
      Stored* const product =
          tail.pooling == Pooling::none ? output : raw_.reserve(leaf(), part.count * tail.raw.size());
      step.product->forward(part.count, raw, step.weights, product);
      raw = product;
    }
    with_channel_run<Operations>(tail.raw.channels, [&](auto run) {
      operations_.each(part.count * tail.output.size() / run,
                       TailForward<T, Stored, decltype(run)::value>{tail, raw, biases, output, winners_of(step, part)});
    });
  }

  /// For the gradient that is so many steps back from the scores. Two buffers take turns, unless work that overlaps may
  /// still read them.
  Stored* gradient_room(std::size_t turn, Index values) {
    return gradients_[turn % gradients_.size()].reserve(leaf(), images() * (Operations::overlaps ? values : widest_));
  }

  void backward(const NetworkOutputs<T>& to, Stored* after, bool is_last) {
    std::size_t turn = 0;
    bool is_past_tail = false;
    for (auto step = steps_.rbegin();; ++step) {
      if (!step->has_product() && step->tail.is_identity()) {
        if (drops(*step)) drop(*step, after, after);
        continue;
      }
      T* const gradient = to.gradient.data() + step->parameters.first;
      const bool is_first = step->has_product() && step->parameters.first == 0;
      Stored* const before = is_first ? nullptr : gradient_room(++turn, step->input.size());
      if (step->fused) {
        if constexpr (Operations::may_fuse) {
          operations_.fused_backward(*step, images(), step->input_values, step->result, step->winners.data(), after,
                                     gradient);
        }
      } else {
        const Tail tail = is_past_tail ? Tail{step->tail.raw, step->tail.output} : step->tail;
        in_chunks(*step, [&](Extent part) {
          const Stored* const raw = backward_to_parameters(*step, tail, part, after, before, gradient);
          is_past_tail = step->product && !is_first && backward_to_input(*step, step[1], part, raw, before);
        });
      }
      if (is_first) return;
      if (is_last && step->early_run && to.on_early_run) {
        operations_.join();
        to.on_early_run(*step->early_run);
      }
      after = before;
    }
  }

  /// Gives the gradient before the tail, which is `before` if there is no product.
  const Stored* backward_to_parameters(Step& step, const Tail& tail, Extent part, const Stored* after, Stored* before,
                                       T* gradient) {
    const Index outputs = part.count * tail.output.size();
    const Stored* raw = after + part.first * tail.output.size();
    with_channel_run<Operations>(tail.raw.channels, [&](auto run) {
      constexpr int length = decltype(run)::value;
      const GradientBefore<T, Stored, length> slope{tail.activation, raw,
                                                    step.result + part.first * tail.output.size()};
      const Index channels = tail.raw.channels;
      if (step.product && !step.product->sums_biases())
        operations_.add_rows(slope, outputs / channels, channels, gradient + step.convolution.weights());
      if (tail.is_identity()) return;
      Workspace<Stored>& room = Operations::overlaps ? step.raw_gradient : raw_;
      Stored* const spread = step.product ? room.reserve(leaf(), part.count * tail.raw.size()) : before;
      operations_.each(part.count * tail.raw.size() / length,
                       TailBackward<T, Stored, length>{tail, slope, winners_of(step, part), spread});
      raw = spread;
    });
    if (step.product)
      step.product->add_weight_gradient(part.count, step.input_values + part.first * step.input.size(), raw, gradient);
    return raw;
  }

  /// Whether the gradient has passed the tail of the `earlier` step too.
  bool backward_to_input(Step& step, [[maybe_unused]] const Step& earlier, Extent part, const Stored* raw,
                         Stored* before) {
    const Index first = part.first * step.input.size();
    if constexpr (Operations::may_fuse) {
      if (earlier.product && earlier.tail.pooling == Pooling::none &&
          step.product->input_gradient_through(earlier.tail.activation, step.input_values + first, part.count, raw,
                                               step.weights, before + first)) {
        return true;
      }
    }
    step.product->input_gradient(part.count, raw, step.weights, before + first);
    return false;
  }

  Operations operations_;
  std::vector<Step> steps_;
  Index widest_ = 0;  ///< the most values that any array holds for one image
  NetworkState<T> state_;
  Rows<T> rows_;
  Workspace<Stored> input_;
  Workspace<Stored> raw_;
  std::vector<Workspace<Stored>> gradients_;
  Workspace<NetworkLoss> losses_;
};

}  // namespace metamr::cnn
