set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(work ${CMAKE_CURRENT_BINARY_DIR})

add_test(NAME project.layering COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${here}/layering.cmake)
add_test(NAME project.layering_planted COMMAND ${CMAKE_COMMAND} -DWORK=${work} -P ${here}/layering_planted.cmake)

if(METAMR_INSTALL_RULES)
  add_test(NAME project.install COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DBUILD=${PROJECT_BINARY_DIR}
    -DCONFIG=$<CONFIG> -DWORK=${work} -P ${here}/install.cmake)
  set_tests_properties(project.install PROPERTIES FIXTURES_SETUP installed)

  # Adds a test that builds `target` of consumer/ against the moved installation.
  function(add_consumer_test name target)
    add_test(NAME project.${name} COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${here}/consumer ${work}/${name}
      --build-generator ${CMAKE_GENERATOR} --build-makeprogram ${CMAKE_MAKE_PROGRAM} --build-target ${target}
      --build-options --fresh -DCMAKE_PREFIX_PATH=${work}/moved -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
      "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}" ${ARGN})
    set_tests_properties(project.${name} PROPERTIES FIXTURES_REQUIRED installed ENVIRONMENT "${METAMR_TEST_ENVIRONMENT}")
  endfunction()

  if(METAMR_WITH_CUDA)
    set(toolkit -DCUDAToolkit_ROOT=${CUDAToolkit_BIN_DIR}/..)
    set(kernels -DWITH_KERNELS=ON -DCMAKE_CUDA_COMPILER=${CMAKE_CUDA_COMPILER} -DCMAKE_CUDA_ARCHITECTURES=90)
    add_consumer_test(consumer_kernel marked ${kernels})
    add_consumer_test(consumer_unmarked unmarked ${kernels})
    set_tests_properties(project.consumer_unmarked PROPERTIES PASS_REGULAR_EXPRESSION "error[^\n]*calling a __host__")
  endif()
  add_consumer_test(consumer consumer ${toolkit} --test-command
    ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 ${MPIEXEC_PREFLAGS} ${work}/consumer/consumer ${MPIEXEC_POSTFLAGS})
  set_tests_properties(project.consumer PROPERTIES PROCESSORS 2)

  # Never built here: it gives clang-tidy a compile command for the consumer.
  add_library(consumer_for_lint OBJECT EXCLUDE_FROM_ALL consumer/main.cpp)
  target_link_libraries(consumer_for_lint PRIVATE metamr::metamr)
endif()

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS project TIMEOUT 300)
