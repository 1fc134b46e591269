# cmake -DWORK=SCRATCH_DIR -P layering_planted.cmake
# Shows that layering.cmake fails on each kind of violation, and says where it is.
cmake_minimum_required(VERSION 3.25)

function(expect_refused file header)
  file(REMOVE_RECURSE ${WORK}/tree)
  file(WRITE ${WORK}/tree/${file} "#include <vector>\n#include ${header}\n")
  execute_process(COMMAND ${CMAKE_COMMAND} -DROOT=${WORK}/tree -P ${CMAKE_CURRENT_LIST_DIR}/layering.cmake
    RESULT_VARIABLE status ERROR_VARIABLE errors)
  if(status EQUAL 0 OR NOT errors MATCHES "${file} (may not include|is in a folder)" OR errors MATCHES "vector")
    message(SEND_ERROR "${header} in ${file} was not refused as it should be:\n${errors}")
  endif()
endfunction()

expect_refused(include/metamr/core/a.hpp [["metamr/cpu/cpu.hpp"]])
expect_refused(include/metamr/core/a.hpp [["../cpu/cpu.hpp"]])
expect_refused(include/metamr/core/a.hpp <cuda_runtime.h>)
expect_refused(include/metamr/cuda/a.cuh <metamr/mpi/ranks.hpp>)
expect_refused(include/metamr/mpi/a.hpp [["mpi/communicator.hpp"]])
expect_refused(include/metamr/metamr.hpp [["metamr/cuda/cuda.hpp"]])
expect_refused(src/data/a.cpp [["metamr/iterate/loop.hpp"]])
expect_refused(src/jobs/a.cu [["metamr/mpi/ranks.hpp"]])
expect_refused(src/jobs/a.cpp [["metamr/metamr.hpp"]])
expect_refused(src/jobs/a.cpp <mpi.h>)
expect_refused(src/jobs/a.cpp [["core/byte_joiner.hpp"]])
expect_refused(src/cli/a.cpp [["jobs/unusable_level.hpp"]])
expect_refused(examples/a.cu [["cuda/kernels.hpp"]])
expect_refused(src/unheard_of/a.cpp <string>)
