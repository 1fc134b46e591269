set(suite keyed.cpp mistakes.cpp pairs.cpp ranks.cpp record_sources.cpp team_maps.cpp tiles.cpp value_arrays.cpp
  value_maps.cpp ../iterate/flexible.cpp ../iterate/loops.cpp ../iterate/typed_state.cpp
  ../iterate/update_teams.cpp ../jobs/linear_gradient.cpp)

# These have no functors, so one build serves both levels.
add_library(test_data_moves OBJECT device_link.cpp partitions.cpp staged_copy.cpp)
target_include_directories(test_data_moves PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_data_moves PRIVATE metamr_test_main)
metamr_warnings(test_data_moves)

metamr_add_test(NAME engine SOURCES ${suite} $<TARGET_OBJECTS:test_data_moves>)
metamr_add_test(NAME host_program SOURCES host_program.cpp OWN_MAIN)

add_executable(test_fatal_stall fatal_stall.cpp)
target_link_libraries(test_fatal_stall PRIVATE metamr::metamr)
metamr_warnings(test_fatal_stall)
foreach(policy IN ITEMS bsp async)
  metamr_run_on_ranks(fatal_stall.${policy} fatal_stall cpu 3 ${policy})
  set_tests_properties(fatal_stall.${policy} PROPERTIES PASS_REGULAR_EXPRESSION "rank 2: rank 2 has been awaited for 1 s")
endforeach()

# The narrower vector kernels, which a processor with wider ones would never run.
foreach(bytes IN ITEMS 16 32)
  metamr_run_on_ranks(engine.cpu.vectors${bytes} engine cpu 1)
  set_property(TEST engine.cpu.vectors${bytes} APPEND PROPERTY ENVIRONMENT METAMR_VECTOR_BYTES=${bytes})
endforeach()

# MPICH then takes each rank for a node of its own, so barriers travel as messages.
metamr_run_on_ranks(engine.cpu.nodes engine cpu 3 "~[.]~[once]")
set_property(TEST engine.cpu.nodes APPEND PROPERTY ENVIRONMENT MPIR_CVAR_NOLOCAL=1)

if(METAMR_WITH_CUDA)
  metamr_as_cuda(gpu_suite ${suite})
  metamr_as_cuda(gpu_host_program host_program.cpp)
  metamr_add_test(NAME engine_gpu SOURCES ${gpu_suite} $<TARGET_OBJECTS:test_data_moves> gpu_guest.cu LEVELS cuda)
  metamr_add_test(NAME host_program_gpu SOURCES ${gpu_host_program} LEVELS cuda OWN_MAIN)
  target_compile_definitions(test_engine_gpu PRIVATE METAMR_TEST_ON_GPU)
  target_compile_definitions(test_host_program_gpu PRIVATE METAMR_TEST_ON_GPU)

  # The two builds of the suite as ranks of one job.
  set(on_cpu ${MPIEXEC_NUMPROC_FLAG} 1 $<TARGET_FILE:test_engine> --order lex "~[.]~[once]")
  set(on_gpu ${MPIEXEC_NUMPROC_FLAG} 1 $<TARGET_FILE:test_engine_gpu> --order lex "~[.]~[once]~[gpu]")
  metamr_add_rank_test(engine.mixed.3 mixed 3 ${on_cpu} : ${on_gpu} : ${on_cpu})

  metamr_run_on_ranks(engine_gpu.cuda.large engine_gpu cuda 2 [large])
  add_subdirectory(linking)
endif()

# NCCL refuses ranks that share a GPU, unless it takes each for a host of its own. `hosts` has each rank's.
# The remaining arguments are more variables for the environment.
function(metamr_run_by_nccl name hosts cases)
  foreach(host IN LISTS hosts)
    list(APPEND parts : ${MPIEXEC_NUMPROC_FLAG} 1 env NCCL_HOSTID=${host} $<TARGET_FILE:test_engine_gpu> ${cases})
  endforeach()
  list(POP_FRONT parts)
  list(LENGTH hosts ranks)
  metamr_add_rank_test(engine_gpu.nccl.${name} cuda ${ranks} ${parts})
  set_property(TEST engine_gpu.nccl.${name} APPEND PROPERTY ENVIRONMENT NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 ${ARGN})
  set_tests_properties(engine_gpu.nccl.${name} PROPERTIES TIMEOUT 900)
endfunction()

if(METAMR_WITH_NCCL)
  metamr_run_by_nccl(2 "a;b" "[nccl],~[.]~[once]~[cpu]" METAMR_DEVICE_PATH=nccl)
  metamr_run_by_nccl(3 "a;b;c" "[nccl]" METAMR_DEVICE_PATH=nccl)
  if(mpich IN_LIST MPI_CXX_LIB_NAMES)
    # MPICH then takes each rank for a node of its own, with a GPU of its own.
    metamr_run_by_nccl(unasked "a;b" "[nccl_unasked]" MPIR_CVAR_NOLOCAL=1)
    metamr_run_by_nccl(refused "a;a" "[nccl_refused]" MPIR_CVAR_NOLOCAL=1)
  endif()
endif()
