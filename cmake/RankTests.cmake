set(METAMR_TEST_RANKS 1 2 3 5 CACHE STRING "The rank counts at which each test program runs")

# Lets Open MPI start more ranks than cores, and run as root in a container. MPICH needs neither.
set(METAMR_TEST_ENVIRONMENT
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMP_WAIT_POLICY=passive)

# metamr_add_test(NAME name SOURCES file... [LIBRARIES target...] [RANKS count...] [LEVELS cpu cuda])
#
# Builds a Catch2 program and runs it under mpiexec at each rank count. With LEVELS it runs once for each level,
# which the program gets from test::leaf(); a run on cuda shows as skipped without a GPU.
function(metamr_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" NAME "SOURCES;LIBRARIES;RANKS;LEVELS")
  if(NOT arg_RANKS)
    set(arg_RANKS ${METAMR_TEST_RANKS})
  endif()
  if(NOT arg_LEVELS)
    set(arg_LEVELS cpu)
  endif()
  add_executable(test_${arg_NAME} ${arg_SOURCES})
  target_link_libraries(test_${arg_NAME} PRIVATE metamr_test_main ${arg_LIBRARIES})
  metamr_warnings(test_${arg_NAME})
  foreach(level IN LISTS arg_LEVELS)
    foreach(ranks IN LISTS arg_RANKS)
      set(test ${arg_NAME}.${level}.${ranks})
      add_test(NAME ${test} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${MPIEXEC_PREFLAGS}
        $<TARGET_FILE:test_${arg_NAME}> ${MPIEXEC_POSTFLAGS})
      set_tests_properties(${test} PROPERTIES TIMEOUT 300 PROCESSORS ${ranks} LABELS ${level} SKIP_RETURN_CODE 77
        ENVIRONMENT "${METAMR_TEST_ENVIRONMENT};METAMR_TEST_LEVEL=${level}")
    endforeach()
  endforeach()
endfunction()
