# The readers that need another library. Programs find them by their run path, which linking metamr::data sets.

# A wheel reads no data files, and must keep no run path into its temporary build folder.
if(SKBUILD AND PROJECT_IS_TOP_LEVEL)
  return()
endif()

find_path(METAMR_NPZ_INCLUDE_DIR zip.h)
find_library(METAMR_ZIP_LIBRARY zip)
find_path(METAMR_HDF5_INCLUDE_DIR hdf5.h HINTS ${HDF5_ROOT} ENV HDF5_ROOT PATH_SUFFIXES include hdf5/serial)
find_library(METAMR_HDF5_LIBRARY NAMES hdf5_serial hdf5 NAMES_PER_DIR HINTS ${HDF5_ROOT} ENV HDF5_ROOT PATH_SUFFIXES lib)

set(METAMR_ARROW_DIR "" CACHE PATH "The prefix of Arrow's C++ libraries, or the folder of the pyarrow package")
find_path(METAMR_PARQUET_INCLUDE_DIR arrow/util/float16.h HINTS ${METAMR_ARROW_DIR}/include)
foreach(name IN ITEMS arrow parquet)
  string(TOUPPER ${name} upper)
  set(versioned "")
  if(METAMR_ARROW_DIR)
    file(GLOB versioned RELATIVE ${METAMR_ARROW_DIR} ${METAMR_ARROW_DIR}/lib${name}.so.*)  # pyarrow has no plain names
  endif()
  find_library(METAMR_${upper}_LIBRARY NAMES ${versioned} ${name} HINTS ${METAMR_ARROW_DIR} PATH_SUFFIXES lib)
endforeach()

set(folder lib/metamr)
set(built ${PROJECT_BINARY_DIR}/${folder})

# Builds SOURCE as a plug-in if METAMR_WITH_<FORMAT> allows it. The remaining arguments are what find_library gave.
function(metamr_add_plugin format source)
  set(target metamr_${source})
  set(METAMR_WITH_${format} AUTO CACHE STRING "Read ${format} files: ON, OFF, or AUTO for where its library is found")
  set(missing ${METAMR_${format}_INCLUDE_DIR} ${ARGN})
  list(FILTER missing INCLUDE REGEX NOTFOUND$)
  list(LENGTH missing lacks)  # a list that ends in NOTFOUND would count as false
  if(lacks AND METAMR_WITH_${format} AND NOT METAMR_WITH_${format} STREQUAL AUTO)
    message(FATAL_ERROR "METAMR_WITH_${format} is on, but its library is missing: ${missing}")
  elseif(lacks OR NOT METAMR_WITH_${format})
    message(STATUS "metamr: no reader for ${format} files")
    file(REMOVE ${built}/lib${target}.so)
    return()
  endif()
  add_library(${target} MODULE ${source}.cpp ${PROJECT_SOURCE_DIR}/src/core/error.cpp)
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(${target} SYSTEM PRIVATE ${METAMR_${format}_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE ${ARGN})
  metamr_warnings(${target})
  # It looks for the library beside itself, and then where that is now.
  cmake_path(GET ARGV2 PARENT_PATH library_dir)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY $<1:${built}>
    INSTALL_RPATH "$ORIGIN;${library_dir}" BUILD_WITH_INSTALL_RPATH ON)
  add_dependencies(metamr_data ${target})
  if(METAMR_INSTALL_RULES)
    install(TARGETS ${target} DESTINATION ${folder} COMPONENT metamr_libraries)
    if(METAMR_BUILD_COMMAND)
      install(TARGETS ${target} DESTINATION ${folder} COMPONENT metamr_command)
    endif()
  endif()
endfunction()

metamr_add_plugin(NPZ zip ${METAMR_ZIP_LIBRARY})
metamr_add_plugin(HDF5 hdf5 ${METAMR_HDF5_LIBRARY})
metamr_add_plugin(PARQUET parquet ${METAMR_PARQUET_LIBRARY} ${METAMR_ARROW_LIBRARY})

if(BUILD_SHARED_LIBS)
  include(GNUInstallDirs)
  file(RELATIVE_PATH to_plugins ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_PREFIX}/${folder})
  set_property(TARGET metamr_data APPEND PROPERTY BUILD_RPATH ${built})
  set_property(TARGET metamr_data APPEND PROPERTY INSTALL_RPATH $ORIGIN/${to_plugins})
else()
  # The command is installed as it is built, so it has a relative path of its own instead.
  set(is_command $<STREQUAL:$<TARGET_PROPERTY:NAME>,metamr_cli>)
  target_link_options(metamr_data INTERFACE
    "$<BUILD_INTERFACE:$<HOST_LINK:$<$<NOT:${is_command}>:LINKER:-rpath,${built}>>>"
    "$<INSTALL_INTERFACE:$<HOST_LINK:LINKER:-rpath,$<INSTALL_PREFIX>/${folder}>>")
endif()
