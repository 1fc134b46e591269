# cmake -DSOURCE=CHECKOUT -DWORK=SCRATCH_DIR "-DOPTIONS=ARG;..." -P subproject.cmake
# Configures the consumer with metamr as a subproject, which must bring none of its own settings or extras.
# With METAMR_TEST_SUBPROJECTS=1 in the environment, its histogram is built and run, with the libraries that it links.
# Without CUDA, so is its program that links them all.
cmake_minimum_required(VERSION 3.25)

file(REMOVE_RECURSE ${WORK})
# A checkout is copied to where FetchContent puts its clone, so that a compiler cache can serve both ways.
set(checkout ${WORK}/_deps/metamr-src)
if(OPTIONS MATCHES "@checkout@")
  file(COPY ${SOURCE}/CMakeLists.txt ${SOURCE}/cmake ${SOURCE}/include ${SOURCE}/src DESTINATION ${checkout})
  string(CONFIGURE "${OPTIONS}" OPTIONS @ONLY)
endif()
unset(ENV{CMAKE_BUILD_TYPE})
execute_process(COMMAND ${CMAKE_COMMAND} -S ${SOURCE}/examples/consumer -B ${WORK} -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
  ${OPTIONS} ERROR_VARIABLE messages ECHO_ERROR_VARIABLE COMMAND_ERROR_IS_FATAL ANY)
if(NOT OPTIONS MATCHES "[= ]-O|Multi-Config" AND NOT messages MATCHES "CMAKE_BUILD_TYPE=Release")
  message(SEND_ERROR "the consumer was not warned that it has no build type")
endif()
file(STRINGS ${WORK}/compile_commands.json own REGEX "\"command\".*histogram[.]cpp")
if(NOT own OR own MATCHES "-Wall|-Wextra|-Werror |all-warnings|/src ")
  message(SEND_ERROR "the consumer is compiled as: ${own}")
endif()
file(STRINGS ${WORK}/compile_commands.json extras REGEX "\"command\".*(metamr_cli|metamr_test_main|example_|bench_)")
if(extras)
  message(SEND_ERROR "the consumer would also build: ${extras}")
endif()

if("$ENV{METAMR_TEST_SUBPROJECTS}")
  set(programs histogram)
  if(OPTIONS MATCHES "METAMR_WITH_CUDA=OFF")
    list(APPEND programs gpus)
  endif()
  foreach(program IN LISTS programs)
    execute_process(COMMAND ${CMAKE_COMMAND} --build ${WORK} --parallel 2 --target ${program} COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND ${CMAKE_CTEST_COMMAND} --test-dir ${WORK} --no-tests=error -R ${program}
      COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
endif()
