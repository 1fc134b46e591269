metamr_add_component(core
  core/runtime.cpp exchange/collectives.cpp exchange/all_gather.cpp core/data_memory.cpp job/early_runs.cpp job/emit_log.cpp core/error.cpp
  data/host_memory.cpp core/level.cpp exchange/rank_grid.cpp exchange/shuffle.cpp job/table_stack.cpp core/threads.cpp
  core/held_loops.cpp core/shared_memory.cpp core/trace.cpp core/vector_width.cpp
  exchange/allreduce.cpp exchange/array_sum.cpp exchange/courier.cpp exchange/packed_sum.cpp
  exchange/sparse_sum.cpp exchange/triggered_allreduce.cpp exchange/triggered_rounds.cpp
  core/buffer.cpp cpu/chains.cpp cpu/cpu.cpp cpu/large_table.cpp job/matrix_problem.cpp
  cpu/matrix_dense.cpp cpu/matrix_pass.cpp cpu/matrix_products.cpp cpu/matrix_sparse.cpp
  iterate/brake.cpp iterate/context.cpp iterate/driver.cpp iterate/loop.cpp iterate/meter.cpp iterate/setting.cpp
  iterate/deadline.cpp iterate/state_mirror.cpp iterate/checkpoint/stop_signals.cpp
  iterate/balance/balancer.cpp iterate/balance/block_queue.cpp iterate/balance/guest_rows.cpp
  iterate/balance/migrator.cpp iterate/balance/shared_shard.cpp iterate/sync/async.cpp iterate/sync/blocks.cpp
  iterate/sync/interval_tuner.cpp iterate/sync/stealing.cpp iterate/sync/steps.cpp)
target_include_directories(metamr_core PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(metamr_core PUBLIC cxx_std_20)
# Vector loops in the headers need no OpenMP run time, only their pragma.
target_compile_options(metamr_core PUBLIC
  $<$<COMPILE_LANGUAGE:CXX>:-fopenmp-simd> $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-fopenmp-simd>)
if(METAMR_WITH_CUDA)
  set_source_files_properties(core/trace.cpp PROPERTIES COMPILE_DEFINITIONS METAMR_WITH_NVTX)
  target_include_directories(metamr_core SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()
target_link_libraries(metamr_core PRIVATE OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})

metamr_add_component(mpi mpi/communicator.cpp mpi/environment.cpp mpi/barrier.cpp mpi/bulk.cpp mpi/mpi_exchange.cpp
  mpi/lasting_memory.cpp mpi/node.cpp mpi/status_boards.cpp mpi/packed_reduce.cpp mpi/messages.cpp mpi/ranks.cpp
  mpi/library.cpp mpi/mailboxes.cpp mpi/placement.cpp mpi/rank_order.cpp mpi/stall_watch.cpp
  mpi/revocation.cpp mpi/nccl.cpp mpi/survivors.cpp)
target_link_libraries(metamr_mpi PUBLIC metamr::core MPI::MPI_CXX PRIVATE ${CMAKE_DL_LIBS})
if(METAMR_WITH_NCCL)
  target_compile_definitions(metamr_mpi PRIVATE METAMR_WITH_NCCL)
  target_include_directories(metamr_mpi SYSTEM PRIVATE ${METAMR_NCCL_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
endif()

add_subdirectory(data)
add_subdirectory(files)
# Checkpoints are tensor files, so they are built with those.
target_sources(metamr_data PRIVATE iterate/checkpoint/checkpoint.cpp iterate/checkpoint/file.cpp
  iterate/checkpoint/held_copy.cpp)
if(METAMR_WITH_CUDA)
  add_subdirectory(cuda)
endif()
add_subdirectory(jobs)

add_library(metamr_all INTERFACE)
add_library(metamr::metamr ALIAS metamr_all)
set_target_properties(metamr_all PROPERTIES EXPORT_NAME metamr)
target_link_libraries(metamr_all INTERFACE metamr::jobs metamr::mpi)
set_property(GLOBAL APPEND PROPERTY METAMR_COMPONENTS metamr_all)

if(METAMR_BUILD_COMMAND)
  add_subdirectory(cli)
endif()
