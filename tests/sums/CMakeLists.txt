set(levels cpu)
if(METAMR_WITH_CUDA)
  list(APPEND levels cuda)
endif()
metamr_add_test(NAME sums SOURCES allreduce.cpp loops.cpp mirror.cpp triggered.cpp LEVELS ${levels})
target_include_directories(test_sums PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(test_sums PRIVATE -O0)
if(METAMR_WITH_CUDA)
  metamr_add_rank_test(sums.mixed.3 mixed 3 ${MPIEXEC_NUMPROC_FLAG} 3 $<TARGET_FILE:test_sums>)
endif()

# MPICH then takes each rank for a node of its own, so notices travel as messages.
metamr_add_rank_test(sums.cpu.nodes cpu 2 ${MPIEXEC_NUMPROC_FLAG} 2 $<TARGET_FILE:test_sums> [async])
set_property(TEST sums.cpu.nodes APPEND PROPERTY ENVIRONMENT MPIR_CVAR_NOLOCAL=1)
