set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(work ${CMAKE_CURRENT_BINARY_DIR})
set(consumer ${PROJECT_SOURCE_DIR}/examples/consumer)
set(compile_fail ${PROJECT_SOURCE_DIR}/tests/compile_fail)

add_test(NAME project.layering COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${here}/layering.cmake)
add_test(NAME project.layering_planted COMMAND ${CMAKE_COMMAND} -DWORK=${work} -P ${here}/layering_planted.cmake)
add_test(NAME project.toolchains COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${here}/toolchains.cmake)
add_test(NAME project.wrong_functors COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_CXX_COMPILER}
  -DROOT=${PROJECT_SOURCE_DIR} -DWORK=${work}/wrong_functors -P ${compile_fail}/check.cmake)
set(includes ${MPI_CXX_INCLUDE_DIRS} ${METAMR_CBLAS_INCLUDE_DIR})
add_test(NAME project.doc_code COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DWORK=${work}
  -DCOMPILER=${CMAKE_CXX_COMPILER} "-DINCLUDES=${includes}" -P ${here}/doc_code.cmake)
add_test(NAME project.tutorial COMMAND ${CMAKE_COMMAND} -DPAGE=${PROJECT_SOURCE_DIR}/docs/tutorial.md
  -P ${here}/tutorial.cmake)

set(toolchain -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}")
if(METAMR_WITH_CUDA)
  list(APPEND toolchain -DCUDAToolkit_ROOT=${CUDAToolkit_BIN_DIR}/..)
  set(cuda -DWITH_CUDA=ON -DCMAKE_CUDA_COMPILER=${CMAKE_CUDA_COMPILER} -DCMAKE_CUDA_ARCHITECTURES=90-virtual)

  # nvcc takes seconds for each case, so it gets one for a map and one for an update.
  add_test(NAME project.wrong_functors_gpu COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_CUDA_COMPILER} -DCUDA=ON
    "-DONLY=MutableTeamMap|[(]Update<View<float" -DROOT=${PROJECT_SOURCE_DIR} -DWORK=${work}/wrong_functors_gpu
    -P ${compile_fail}/check.cmake)
  add_test(NAME project.unmarked_functors COMMAND ${CMAKE_COMMAND} -DNVCC=${CMAKE_CUDA_COMPILER}
    -DROOT=${PROJECT_SOURCE_DIR} -P ${compile_fail}/unmarked.cmake)
endif()

function(add_subproject_test name)
  set(options -G ${CMAKE_GENERATOR} ${toolchain} -DMPI_CXX_COMPILER=${MPI_CXX_COMPILER}
    "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS} -DMETAMR_BASELINE_VECTORS" ${ARGN})
  add_test(NAME project.${name} COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DWORK=${work}/${name}
    "-DOPTIONS=${options}" -P ${here}/subproject.cmake)
  set_tests_properties(project.${name} PROPERTIES RESOURCE_LOCK subproject PROCESSORS 2)
endfunction()

# Compiles a functor without METAMR_HD with the flags that the test `consumer` has given its own source.
function(add_unmarked_test consumer)
  add_test(NAME project.${consumer}_unmarked COMMAND ${CMAKE_COMMAND} -DBUILD=${work}/${consumer}
    -P ${compile_fail}/unmarked.cmake)
  set_tests_properties(project.${consumer} PROPERTIES FIXTURES_SETUP ${consumer})
  set_tests_properties(project.${consumer}_unmarked PROPERTIES FIXTURES_REQUIRED ${consumer})
endfunction()

set(ways subdirectory)
set(subdirectory -DMETAMR_CHECKOUT=@checkout@)
find_package(Git QUIET)
if(Git_FOUND AND EXISTS ${PROJECT_SOURCE_DIR}/.git)
  list(APPEND ways fetched)
  set(fetched -DMETAMR_URL=file://${PROJECT_SOURCE_DIR})
endif()
foreach(way IN LISTS ways)
  add_subproject_test(${way} ${${way}} -DMETAMR_WITH_CUDA=OFF)
  if(METAMR_WITH_CUDA)
    add_subproject_test(${way}_gpu ${${way}} -DMETAMR_WITH_CUDA=ON ${cuda})
    add_unmarked_test(${way}_gpu)
  endif()
endforeach()

if(METAMR_INSTALL_RULES AND PROJECT_IS_TOP_LEVEL)
  add_test(NAME project.package COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DBUILD=${PROJECT_BINARY_DIR}
    -DCONFIG=$<CONFIG> -DWORK=${work} -DHAS_COMMAND=${METAMR_BUILD_COMMAND} -P ${here}/package.cmake)
  set_tests_properties(project.package PROPERTIES FIXTURES_SETUP installed)

  set(with_package -DCMAKE_PREFIX_PATH=${work}/moved ${toolchain})
  add_test(NAME project.build_type COMMAND ${CMAKE_COMMAND} -DCONSUMER=${consumer} -DWORK=${work}/build_type
    "-DOPTIONS=${with_package}" -P ${here}/build_type.cmake)
  set_tests_properties(project.build_type PROPERTIES FIXTURES_REQUIRED installed)

  # Builds and tests the consumer against the moved installation.
  function(add_consumer_test name)
    add_test(NAME project.${name} COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${consumer} ${work}/${name}
      --build-generator ${CMAKE_GENERATOR} --build-makeprogram ${CMAKE_MAKE_PROGRAM}
      --build-options --fresh ${with_package} ${ARGN}
      --test-command ${CMAKE_CTEST_COMMAND} --no-tests=error --output-on-failure)
    set_tests_properties(project.${name} PROPERTIES FIXTURES_REQUIRED installed)
  endfunction()

  add_consumer_test(consumer)
  if(METAMR_WITH_CUDA)
    add_consumer_test(consumer_gpu ${cuda} -DCMAKE_EXPORT_COMPILE_COMMANDS=ON)
    add_unmarked_test(consumer_gpu)
  endif()
endif()

# Never built here: it gives clang-tidy a C++ command for the consumer, and for the sources that nvcc has taken.
get_property(functor_sources GLOBAL PROPERTY METAMR_FUNCTOR_SOURCES)
add_library(sources_for_lint OBJECT EXCLUDE_FROM_ALL ${consumer}/histogram.cpp ${consumer}/gpus.cpp ${functor_sources})
target_include_directories(sources_for_lint PRIVATE $<TARGET_PROPERTY:metamr_jobs,INCLUDE_DIRECTORIES>)
target_link_libraries(sources_for_lint PRIVATE metamr_test_main)

# Never built either: clang-tidy checks the public headers in it.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.hpp)
if(NOT METAMR_WITH_CUDA)
  list(FILTER headers EXCLUDE REGEX "/metamr/cuda/")
endif()
list(TRANSFORM headers REPLACE ".+" "#include \"\\0\"\n")
string(JOIN "" headers ${headers})
file(CONFIGURE OUTPUT public_headers.cpp CONTENT "${headers}")
add_library(headers_for_lint OBJECT EXCLUDE_FROM_ALL ${work}/public_headers.cpp)
target_link_libraries(headers_for_lint PRIVATE metamr::metamr)

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS project TIMEOUT 1800 ENVIRONMENT "${METAMR_TEST_ENVIRONMENT}")
