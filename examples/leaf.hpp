#pragma once

// Each example is built twice from one source: by the C++ compiler for the CPU, and by nvcc for the GPU.

#include "metamr/metamr.hpp"

#ifdef __CUDACC__
#include "metamr/cuda/cuda.cuh"
using Leaf = metamr::Cuda;
#else
using Leaf = metamr::Cpu;
#endif
