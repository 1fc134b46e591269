# cmake -DCONSUMER=SOURCE_DIR -DWORK=SCRATCH_DIR "-DOPTIONS=ARG;..." -P build_type.cmake
# Configures the consumer against the installed package, which must warn only if no optimisation was chosen.
cmake_minimum_required(VERSION 3.25)

function(expect expected build_type flags)
  execute_process(COMMAND ${CMAKE_COMMAND} -S ${CONSUMER} -B ${WORK} ${OPTIONS} -DCMAKE_BUILD_TYPE=${build_type}
    -DCMAKE_CXX_FLAGS=${flags} OUTPUT_QUIET ERROR_VARIABLE messages ECHO_ERROR_VARIABLE COMMAND_ERROR_IS_FATAL ANY)
  set(found silence)
  if(messages MATCHES "CMAKE_BUILD_TYPE=Release")
    set(found warning)
  endif()
  if(NOT found STREQUAL expected)
    message(SEND_ERROR "build type '${build_type}' and flags '${flags}' gave ${found} in place of ${expected}")
  endif()
endfunction()

file(REMOVE_RECURSE ${WORK})
expect(warning "" "")
expect(silence Debug "")
expect(silence "" -O2)
