#pragma once

// Everything for writing and running jobs on the CPU and over ranks.
// For a GPU, also include <metamr/cuda/cuda.cuh> and compile with nvcc.

#include "metamr/core/allreduce.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/job.hpp"
#include "metamr/core/pairs_job.hpp"
#include "metamr/core/rank_grid.hpp"
#include "metamr/core/softmax.hpp"
#include "metamr/core/triggered_allreduce.hpp"
#include "metamr/cpu/cpu.hpp"
#include "metamr/data/dataset.hpp"
#include "metamr/data/load.hpp"
#include "metamr/data/mini_batches.hpp"
#include "metamr/data/partition.hpp"
#include "metamr/data/ranges.hpp"
#include "metamr/data/tensor_file.hpp"
#include "metamr/iterate/checkpoint.hpp"
#include "metamr/iterate/descent.hpp"
#include "metamr/iterate/iterate.hpp"
#include "metamr/iterate/iterated.hpp"
#include "metamr/iterate/per_record.hpp"
#include "metamr/iterate/stop_signals.hpp"
#include "metamr/mpi/environment.hpp"
#include "metamr/mpi/ranks.hpp"
