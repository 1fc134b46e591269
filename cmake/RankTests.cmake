set(METAMR_TEST_RANKS 1 2 3 5 CACHE STRING "The rank counts at which each test program runs")

# Lets Open MPI start more ranks than cores, and run as root in a container. MPICH needs neither.
set(METAMR_TEST_ENVIRONMENT
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMP_WAIT_POLICY=passive)
# Open MPI would bind the first rank of every test to the first core.
list(APPEND METAMR_TEST_ENVIRONMENT OMPI_MCA_hwloc_base_binding_policy=none PRTE_MCA_hwloc_default_binding_policy=none)

# The levels of a program that serves both.
set(METAMR_TEST_LEVELS cpu)
if(METAMR_WITH_CUDA)
  list(APPEND METAMR_TEST_LEVELS cuda)
endif()

# Adds a test that runs a command, which mostly has so many ranks. `level` is what a program gets from test::leaf();
# on any but cpu, the test shows as skipped without a GPU.
function(metamr_add_mpi_test name level ranks)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 PROCESSORS ${ranks} LABELS ${level} SKIP_RETURN_CODE 77
    FAIL_REGULAR_EXPRESSION "No tests ran" ENVIRONMENT "${METAMR_TEST_ENVIRONMENT};METAMR_TEST_LEVEL=${level}")
  if(NOT level STREQUAL cpu)
    # Tests that run at once take turns on the GPU, which slows those of many short rounds tenfold.
    set_tests_properties(${name} PROPERTIES RESOURCE_LOCK gpu)
  else()
    # Ranks then sleep through their waits, which are about half of their time.
    math(EXPR busy_cores "(${ranks} + 1) / 2")
    set_tests_properties(${name} PROPERTIES PROCESSORS ${busy_cores})
    set_property(TEST ${name} PROPERTY ENVIRONMENT_MODIFICATION
      LD_PRELOAD=path_list_append:$<TARGET_FILE:metamr_test_sleep> OMPI_MCA_mpi_yield_when_idle=set:1
      ASAN_OPTIONS=path_list_append:verify_asan_link_order=0)
  endif()
endfunction()

# The same for mpiexec with the remaining arguments.
function(metamr_add_rank_test name level ranks)
  metamr_add_mpi_test(${name} ${level} ${ranks} ${MPIEXEC_EXECUTABLE} ${MPIEXEC_PREFLAGS} ${ARGN})
endfunction()

# Adds a test that runs the program test_<program> on so many ranks, with the remaining arguments.
function(metamr_run_on_ranks name program level ranks)
  metamr_add_rank_test(${name} ${level} ${ranks}
    ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:test_${program}> ${ARGN})
endfunction()

# The same for a command that starts its ranks with $WITH_ULFM. It shows as skipped where the MPI has none.
function(metamr_add_ulfm_test name ranks)
  metamr_add_mpi_test(${name} cpu ${ranks} ${PROJECT_SOURCE_DIR}/scripts/ulfm -- ${ARGN})
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT MPIEXEC=${MPIEXEC_EXECUTABLE})
endfunction()

# Adds a library of the plain loops that give a test its expected values. They run none of the code under test and
# would take most of the test's time, so in every build they are optimised, and have no sanitizers.
function(metamr_add_reference name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PRIVATE metamr_test_main)
  target_compile_options(${name} PRIVATE -O3 -fno-sanitize=all -U_GLIBCXX_ASSERTIONS)
  metamr_warnings(${name})
endfunction()

# metamr_add_test(NAME name SOURCES file... [LIBRARIES target...] [RANKS count...] [LEVELS level...] [MIXED count]
#                 [KNOWN_ONLY count...] [PUBLIC_DATA] [OWN_MAIN])
#
# Builds a program, with Catch2 unless it has its own main, and runs it on each level at each rank count. With CUDA,
# MIXED adds a run on CPU and GPU ranks together. Tags say where a case runs:
#
#   [once]    at the first rank count only, as ranks cannot affect it
#   [cpu]     on the cpu level only, as a GPU takes no part in it
#   [known]   on a GPU also at the counts of KNOWN_ONLY, which the other cases leave out there
#   [public]  with PUBLIC_DATA, at every count, in tests of their own that show as skipped without the data
function(metamr_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg "OWN_MAIN;PUBLIC_DATA" "NAME;MIXED" "SOURCES;LIBRARIES;RANKS;LEVELS;KNOWN_ONLY")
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

  list(GET arg_RANKS 0 first)
  foreach(level IN LISTS arg_LEVELS)
    foreach(ranks IN LISTS arg_RANKS)
      metamr_run_cases(${level} ${ranks})
    endforeach()
  endforeach()
  if(arg_MIXED AND METAMR_WITH_CUDA)
    metamr_run_cases(mixed ${arg_MIXED})
  endif()
endfunction()

# The tests of metamr_add_test on one level and rank count. It reads that function's variables.
function(metamr_run_cases level ranks)
  if(arg_OWN_MAIN)
    metamr_run_on_ranks(${arg_NAME}.${level}.${ranks} ${arg_NAME} ${level} ${ranks})
    return()
  endif()
  set(cases "~[.]")
  if(NOT level STREQUAL cpu)
    string(APPEND cases "~[cpu]")
  endif()
  if(NOT ranks EQUAL first)
    string(APPEND cases "~[once]")
  endif()
  if(arg_PUBLIC_DATA)
    metamr_run_on_ranks(${arg_NAME}.public.${level}.${ranks} ${arg_NAME} ${level} ${ranks} "[public]${cases}")
    string(APPEND cases "~[public]")
  endif()
  if(ranks IN_LIST arg_KNOWN_ONLY AND level STREQUAL cuda)
    string(PREPEND cases "[known]")
  endif()
  metamr_run_on_ranks(${arg_NAME}.${level}.${ranks} ${arg_NAME} ${level} ${ranks} ${cases})
endfunction()
