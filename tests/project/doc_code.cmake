# cmake -DROOT=CHECKOUT -DWORK=SCRATCH_DIR -DCOMPILER=CXX "-DINCLUDES=DIR;..." -P doc_code.cmake
# Compiles each C++ block of the README and the manual: its first structs in a namespace of its own, the rest in a function.
cmake_minimum_required(VERSION 3.25)

file(GLOB pages ${ROOT}/README.md ${ROOT}/docs/*.md)
list(REMOVE_ITEM pages ${ROOT}/docs/tutorial.md) # tutorial.cmake holds that to the examples
set(count 0)
foreach(page IN LISTS pages)
  file(READ ${page} rest)
  while(rest MATCHES "```cpp\n([^`]*)```(.*)")
    set(block "\n${CMAKE_MATCH_1}")
    set(rest "${CMAKE_MATCH_2}")
    while(block MATCHES "(.*)(\n#include [^\n]*)(.*)")
      string(APPEND includes "${CMAKE_MATCH_2}")
      set(block "${CMAKE_MATCH_1}${CMAKE_MATCH_3}")
    endwhile()
    set(structs "")
    if(block MATCHES "^(\n+struct .*\n};)(.*)")
      set(structs "${CMAKE_MATCH_1}")
      set(block "${CMAKE_MATCH_2}")
    endif()
    math(EXPR count "${count} + 1")
    string(APPEND code "\n#line 1 \"${page}\"\nnamespace block${count} {${structs}\nvoid run() {${block}}\n}")
  endwhile()
endforeach()
if(count EQUAL 0)
  message(FATAL_ERROR "there is no C++ in the manual under '${ROOT}'")
endif()

file(WRITE ${WORK}/doc_code.cpp "#include \"${CMAKE_CURRENT_LIST_DIR}/doc_context.hpp\"${includes}${code}\n")
list(TRANSFORM INCLUDES PREPEND -I)
execute_process(COMMAND ${COMPILER} -std=c++20 -fsyntax-only -w -DMETAMR_BASELINE_VECTORS -DMPICH_SKIP_MPICXX
  -DOMPI_SKIP_MPICXX -I${ROOT}/include ${INCLUDES} ${WORK}/doc_code.cpp COMMAND_ERROR_IS_FATAL ANY)
