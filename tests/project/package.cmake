# cmake -DSOURCE=CHECKOUT -DBUILD=BUILD_DIR -DCONFIG=TYPE -DWORK=SCRATCH_DIR -P package.cmake
# Unpacks CPack's archive as WORK/moved. The package must lead back to neither tree, and a command in it must run.
cmake_minimum_required(VERSION 3.25)

file(REMOVE_RECURSE ${WORK}/packed ${WORK}/moved)
execute_process(COMMAND ${CMAKE_CPACK_COMMAND} -C "${CONFIG}" -B ${WORK}/packed -D CPACK_PACKAGE_FILE_NAME=moved
  WORKING_DIRECTORY ${BUILD} COMMAND_ERROR_IS_FATAL ANY)
file(ARCHIVE_EXTRACT INPUT ${WORK}/packed/moved.tar.gz DESTINATION ${WORK})
file(REMOVE_RECURSE ${WORK}/packed)

file(GLOB_RECURSE package ${WORK}/moved/*.cmake)
if(NOT package)
  message(FATAL_ERROR "no CMake package was installed")
endif()
foreach(file IN LISTS package)
  file(READ ${file} text)
  foreach(unwanted IN ITEMS ${SOURCE}/include ${SOURCE}/src ${BUILD}/ -Wall -Wextra all-warnings Catch2)
    string(FIND "${text}" "${unwanted}" position)
    if(position GREATER -1)
      message(SEND_ERROR "${file} mentions ${unwanted}")
    endif()
  endforeach()
endforeach()

if(HAS_COMMAND)
  file(WRITE ${WORK}/line.csv "x,y\n1,3\n2,5\n4,9\n")
  execute_process(COMMAND ${WORK}/moved/bin/metamr linreg line.csv --device cpu WORKING_DIRECTORY ${WORK}
    OUTPUT_VARIABLE summary COMMAND_ERROR_IS_FATAL ANY)
  if(NOT summary MATCHES "coef x +2\n")
    message(SEND_ERROR "the unpacked command printed ${summary}")
  endif()
  if(EXISTS ${BUILD}/lib/metamr/libmetamr_parquet.so)
    execute_process(COMMAND ${WORK}/moved/bin/metamr linreg ${SOURCE}/tests/data/formats/parts --ignore pet --device cpu
      OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  endif()
endif()
