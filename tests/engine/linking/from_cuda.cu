#include "metamr/cpu/cpu.hpp"
#include "metamr/cuda/cuda.cuh"
#include "where.hpp"

int ON_CPU() { return run_on(metamr::Cpu{}); }
int ON_GPU() { return run_on(metamr::Cuda{}); }
