# cmake -DSOURCE=CHECKOUT -DBUILD=BUILD_DIR -DCONFIG=TYPE -DWORK=SCRATCH_DIR -P install.cmake
# Installs the libraries, moves them to WORK/moved, and checks that the package leads back to neither tree.
cmake_minimum_required(VERSION 3.25)

file(REMOVE_RECURSE ${WORK}/installed ${WORK}/moved)
execute_process(COMMAND ${CMAKE_COMMAND} --install ${BUILD} --config "${CONFIG}" --component metamr_libraries
  --prefix ${WORK}/installed COMMAND_ERROR_IS_FATAL ANY)
file(RENAME ${WORK}/installed ${WORK}/moved)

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
