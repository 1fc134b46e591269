# What users of the first release have: programs written from its manual, and files written by its command.
# These tests never change to suit the library, so they use only its public names and nothing of the other tests.

metamr_add_test(NAME release OWN_MAIN RANKS 1 3
  SOURCES listed_names.cpp main.cpp own_jobs.cpp own_loops.cpp shipped_jobs.cpp)
target_compile_options(test_release PRIVATE -O0)
target_compile_definitions(test_release PRIVATE METAMR_BASELINE_VECTORS
  $<$<BOOL:${METAMR_WITH_CUDA}>:RELEASE_WITH_CUDA> $<$<BOOL:${METAMR_WITH_CUDNN}>:RELEASE_WITH_CUDNN>)
if(METAMR_WITH_CUDA)
  foreach(ranks IN ITEMS 1 3)
    metamr_add_rank_test(release.cuda.${ranks} cuda ${ranks} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:test_release>)
  endforeach()
endif()

if(NOT TARGET metamr_cli)
  return()
endif()
find_package(nlohmann_json 3 REQUIRED)

add_executable(test_release_files saved_files.cpp)
add_dependencies(test_release_files metamr_cli)
target_link_libraries(test_release_files PRIVATE nlohmann_json::nlohmann_json)
target_compile_features(test_release_files PRIVATE cxx_std_20)
target_compile_options(test_release_files PRIVATE -O0)
metamr_warnings(test_release_files)

# Any remaining arguments are a launcher for the fits.
function(add_files_test ranks fits)
  add_test(NAME release.files.${ranks} COMMAND test_release_files ${PROJECT_SOURCE_DIR}/tests/data/fixtures
    ${CMAKE_CURRENT_BINARY_DIR}/files.${ranks} ${fits} $<TARGET_FILE:metamr_cli> ${ARGN})
  set_tests_properties(release.files.${ranks} PROPERTIES TIMEOUT 300 PROCESSORS ${ranks} LABELS cpu
    ENVIRONMENT "${METAMR_TEST_ENVIRONMENT}")
endfunction()

add_files_test(1 all)
add_files_test(3 sparse_gd,sparse_multinomial_logreg,hinge_admm,restarted_kmeans,correlated_gmm
  ${MPIEXEC_EXECUTABLE} ${MPIEXEC_PREFLAGS} ${MPIEXEC_NUMPROC_FLAG} 3)
