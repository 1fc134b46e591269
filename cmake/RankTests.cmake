set(METAMR_TEST_RANKS 1 2 3 5 CACHE STRING "The rank counts at which each test program runs")

# Lets Open MPI start more ranks than cores, and run as root in a container. MPICH needs neither.
set(METAMR_TEST_ENVIRONMENT
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMP_WAIT_POLICY=passive)

# Adds a test that runs mpiexec with the remaining arguments. `level` is what the program gets from test::leaf();
# on any but cpu, the test shows as skipped without a GPU.
function(metamr_add_rank_test name level ranks)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_PREFLAGS} ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 PROCESSORS ${ranks} LABELS ${level} SKIP_RETURN_CODE 77
    ENVIRONMENT "${METAMR_TEST_ENVIRONMENT};METAMR_TEST_LEVEL=${level}")
  # Tests that run at once take turns on the GPU, which slows those of many short rounds tenfold.
  if(NOT level STREQUAL cpu)
    set_tests_properties(${name} PROPERTIES TIMEOUT 900)
  endif()
endfunction()

# metamr_add_test(NAME name SOURCES file... [LIBRARIES target...] [RANKS count...] [LEVELS level...] [OWN_MAIN])
#
# Builds a program, with Catch2 unless it has its own main, and runs it on each level at each rank count.
function(metamr_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg OWN_MAIN NAME "SOURCES;LIBRARIES;RANKS;LEVELS")
  if(NOT arg_RANKS)
    set(arg_RANKS ${METAMR_TEST_RANKS})
  endif()
  if(NOT arg_LEVELS)
    set(arg_LEVELS cpu)
  endif()
  add_executable(test_${arg_NAME} ${arg_SOURCES})
  if(arg_OWN_MAIN)
    target_link_libraries(test_${arg_NAME} PRIVATE metamr::metamr ${arg_LIBRARIES})
  else()
    target_link_libraries(test_${arg_NAME} PRIVATE metamr_test_main ${arg_LIBRARIES})
  endif()
  metamr_warnings(test_${arg_NAME})
  foreach(level IN LISTS arg_LEVELS)
    foreach(ranks IN LISTS arg_RANKS)
      metamr_add_rank_test(${arg_NAME}.${level}.${ranks} ${level} ${ranks}
        ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:test_${arg_NAME}>)
    endforeach()
  endforeach()
endfunction()
