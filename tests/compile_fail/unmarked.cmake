# cmake -DNVCC=COMPILER -DROOT=CHECKOUT -P unmarked.cmake   every kind of functor, on system headers and without flags
# cmake -DBUILD=CONSUMER_BUILD_DIR -P unmarked.cmake        one map, with the command that compiles the consumer
# Each function without METAMR_HD must be named in an error.
cmake_minimum_required(VERSION 3.25)

set(source ${CMAKE_CURRENT_LIST_DIR}/unmarked.cu)
if(BUILD)
  file(READ ${BUILD}/compile_commands.json commands)
  string(REGEX MATCH "\"command\": \"([^\n]*) -c [^\n]*histogram[.]cpp" found "${commands}")
  if(NOT found)
    message(FATAL_ERROR "${BUILD} has no command for the consumer")
  endif()
  separate_arguments(command UNIX_COMMAND "${CMAKE_MATCH_1} -c -DONE_MAP")
  set(names UnmarkedValueMap)
else()
  set(BUILD ${ROOT})
  set(command ${NVCC} -std=c++20 -ptx -isystem ${ROOT}/include -DMETAMR_BASELINE_VECTORS)
  set(names UnmarkedValueMap UnmarkedTeamMap UnmarkedPairsMap UnmarkedUpdate UnmarkedOperation UnmarkedIdentity
    UnmarkedAddend UnmarkedEach UnmarkedForEach UnmarkedIterator unmarked_helper)
endif()

execute_process(COMMAND ${command} ${source} -o /dev/null WORKING_DIRECTORY ${BUILD}
  ERROR_VARIABLE output OUTPUT_VARIABLE output)
foreach(name IN LISTS names)
  if(NOT output MATCHES "error: calling a __host__ function[(]\"[^\"]*${name}")
    message(SEND_ERROR "no error names ${name}:\n${output}")
  endif()
endforeach()

if(NVCC)
  execute_process(COMMAND ${command} ${CMAKE_CURRENT_LIST_DIR}/unmarked_constexpr.cu -o /dev/null ERROR_VARIABLE output)
  if(NOT output MATCHES "error: calling a constexpr __host__ function[(]\"max")
    message(SEND_ERROR "no error names std::max:\n${output}")
  endif()
endif()
