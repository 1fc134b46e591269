# GPU code is most of a program's size, and shrinks sevenfold.
add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:-Xfatbin=-compress-all>)

# Warnings for this project's own sources. Consumers inherit none of them.
function(metamr_warnings target)
  set(host -Wall -Wextra -Wshadow)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${host};-Wpedantic>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
  if(METAMR_WARNINGS_AS_ERRORS)
    target_compile_options(${target} PRIVATE
      "$<$<COMPILE_LANGUAGE:CXX>:-Werror>"
      "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings;-Xcompiler=-Werror>")
  endif()
endfunction()

# Adds the library metamr_<name>, which others link as metamr::<name>.
function(metamr_add_component name)
  add_library(metamr_${name} ${ARGN})
  add_library(metamr::${name} ALIAS metamr_${name})
  set_target_properties(metamr_${name} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON)
  target_include_directories(metamr_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  metamr_warnings(metamr_${name})
  set_property(GLOBAL APPEND PROPERTY METAMR_COMPONENTS metamr_${name})
endfunction()

# Adds CUDA sources to `target`, through the object library `objects`, that get Hopper's warp-group products even if the
# build is for plain sm_90. Those exist only in sm_90a, whose code runs on no later GPU, so the portable PTX stays.
function(metamr_hopper_sources target objects)
  add_library(${objects} OBJECT ${ARGN})
  list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^90(-real|-virtual)?$" "90a-real;90-virtual" OUTPUT_VARIABLE architectures)
  set_target_properties(${objects} PROPERTIES CUDA_ARCHITECTURES "${architectures}" POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${objects} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  metamr_warnings(${objects})
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${objects}>)
endfunction()

# Sets `result` to CUDA files that each include one of the C++ sources, so that a source can be built both ways.
function(metamr_as_cuda result)
  foreach(source IN LISTS ARGN)
    set(wrapper ${CMAKE_CURRENT_BINARY_DIR}/${source}.cu)
    file(CONFIGURE OUTPUT ${wrapper} CONTENT "#include \"${CMAKE_CURRENT_SOURCE_DIR}/${source}\"\n")
    list(APPEND wrappers ${wrapper})
  endforeach()
  set(${result} ${wrappers} PARENT_SCOPE)
endfunction()

# Adds C++ sources that run functors through metamr::dispatch. With CUDA, nvcc compiles them for both kinds of level.
function(metamr_functor_sources target)
  foreach(source IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    target_sources(${target} PRIVATE ${source})
    set_property(GLOBAL APPEND PROPERTY METAMR_FUNCTOR_SOURCES ${source})
    if(METAMR_WITH_CUDA)
      set_property(SOURCE ${source} TARGET_DIRECTORY ${target} PROPERTY LANGUAGE CUDA)
    endif()
  endforeach()
endfunction()

# Sets `out` to the targets of `directory` and of those below it.
function(metamr_targets_below directory out)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    metamr_targets_below(${child} below)
    list(APPEND targets ${below})
  endforeach()
  set(${out} ${targets} PARENT_SCOPE)
endfunction()
