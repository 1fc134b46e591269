#pragma once

#include "jobs/cnn/stages.hpp"

// A first convolution has too few channels for tensor cores, and its result is the largest array of a pass.
// These kernels keep that result in registers. They queue their work.

namespace metamr::cnn {

/// A 3 × 3 or 5 × 5 convolution of one or three channels, with stride and dilation 1 and images that fit in shared
/// memory, followed by a 2 × 2 maximum.
bool fits_first_stage(const Stage& stage);

template <class Stored>
void first_stage_forward(const Level& leaf, const Stage& stage, Index images, const Stored* input,
                         const float* parameters, Stored* output, Winner* winners);

/// The rows of partial gradients that the backward kernel writes.
Index first_stage_partials(const Level& leaf, Index images);

template <class Stored>
void first_stage_backward(const Level& leaf, const Stage& stage, Index images, const Stored* input,
                          const Stored* output, const Winner* winners, const Stored* after, float* partials);

}  // namespace metamr::cnn
