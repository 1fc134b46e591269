# cmake -DCOMPILER=CXX -DROOT=CHECKOUT -P check.cmake
# Each mistake in functors.cpp must give exactly one error, with these words in it.
cmake_minimum_required(VERSION 3.25)

function(check mistake count words)
  execute_process(COMMAND ${COMPILER} -std=c++20 -fsyntax-only -D${mistake} -DMETAMR_BASELINE_VECTORS -I${ROOT}/include
    ${CMAKE_CURRENT_LIST_DIR}/functors.cpp ERROR_VARIABLE output)
  string(REPLACE ";" "," output "${output}")
  string(REGEX MATCHALL " error: [^\n]*" errors "${output}")
  list(LENGTH errors found)
  if(NOT found EQUAL count OR NOT "${errors}" MATCHES "${words}")
    message(SEND_ERROR "${mistake} gives ${found} errors, not ${count} with '${words}': ${errors}")
  endif()
endfunction()

check(NO_MISTAKE 0 "^$")
check(MAP_WITHOUT_STATE 1 "This map fits no form")
check(MAP_NOT_CONST 1 "Give it a const call operator")
check(MAP_OF_WRONG_TYPE 1 "not its reduce's value_type")
check(MAP_RETURNS_NOTHING 1 "A value map must return a value")
check(EMITS_ROW_INTO_SCALAR 1 "emit a row into a Vector reduce")
check(REDUCE_WITHOUT_TRAITS 1 "This reduce fits no form")
check(UPDATE_WITHOUT_ROUND 1 "An update takes")
check(PAIRS_MAP_RETURNS 1 "With ByKey, a map needs")
check(PAIRS_STATE_OWNS_MEMORY 1 "A map's state is copied as bytes")
check(PAIRS_JOB_ITERATED 1 "A pairs job has no table")
