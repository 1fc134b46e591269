# cmake -DROOT=CHECKOUT -P layering.cmake
# Fails if a file includes what its room may not. A room's files are in src/NAME, include/metamr/detail/NAME and, but
# for the table below, include/metamr/NAME.
cmake_minimum_required(VERSION 3.25)

# Public headers keep their paths, so some lie in the folder of another room.
set(headers_of_job accumulator blocks executor expression job key_table map operations pairs_job record reduce softmax
  sparse team tile totals)
set(headers_of_exchange allreduce rank_grid triggered_allreduce)
set(headers_of_files files load output_file schema_file tensor_file)
list(TRANSFORM headers_of_job PREPEND core/)
list(TRANSFORM headers_of_exchange PREPEND core/)
list(TRANSFORM headers_of_files PREPEND data/)

# The rooms whose headers each may include beside its own. `umbrella` is metamr/metamr.hpp, and MPI and CUDA are those
# libraries' headers.
set(allowed_core "")
set(allowed_job core)
set(allowed_exchange core job)
set(allowed_cpu core job)
set(allowed_cuda core job CUDA)
set(allowed_mpi core exchange MPI)
set(allowed_data core job exchange)
set(allowed_files data ${allowed_data})
set(allowed_iterate files ${allowed_files})
set(allowed_umbrella cpu mpi iterate ${allowed_iterate})
set(allowed_jobs cpu cuda iterate ${allowed_iterate} CUDA)
set(allowed_cli umbrella jobs ${allowed_umbrella} MPI)
set(allowed_examples cuda ${allowed_cli} CUDA)

# These get only the other rooms' public headers, as a user does.
set(users umbrella jobs cli examples)
# The exceptions: hand-written kernels share the leaves' vector code, tiles and tuning, and the command words its messages and
# matches names as the readers do.
set(borrowed_by_jobs cpu/lanes cpu/tuning cpu/vector_fold cuda/tuning cuda/tiles/async_copy
  cuda/tiles/half_product cuda/tiles/warp_product)
set(borrowed_by_cli files/excerpt files/name_match files/unicode)

get_directory_property(rooms VARIABLES)
list(FILTER rooms INCLUDE REGEX "^allowed_")
list(TRANSFORM rooms REPLACE "^allowed_" "")

# Sets `out` to the name above for a path as it is included, or to nothing if no rule concerns it.
function(room_of header out)
  set(name "")
  if(header MATCHES "(^|/)\\.\\./")
    set(name "a path through ..")
  elseif(header STREQUAL "metamr/metamr.hpp")
    set(name umbrella)
  elseif(header MATCHES "^metamr/(detail/)?([^/]+)")
    set(name ${CMAKE_MATCH_2})
    string(REGEX REPLACE "^metamr/(.*)\\.hpp$" "\\1" stem ${header})
    foreach(room IN LISTS rooms)
      if(stem IN_LIST headers_of_${room})
        set(name ${room})
      endif()
    endforeach()
  elseif(header MATCHES "^([^/]+)/.*\\.(hpp|cuh|cpp|cu)$" AND CMAKE_MATCH_1 IN_LIST rooms)
    set(name ${CMAKE_MATCH_1})
  elseif(header MATCHES "^(mpi(-ext)?|nccl)\\.h$")
    set(name MPI)
  elseif(header MATCHES "^(cuda|cub/|thrust/|cublas|cusolver|cusparse|cudnn|curand|cooperative_groups)")
    set(name CUDA)
  endif()
  set(${out} "${name}" PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/include/* ${ROOT}/src/* ${ROOT}/examples/*)
list(FILTER files INCLUDE REGEX "\\.(hpp|cuh|cpp|cu)$")
if(NOT files)
  message(FATAL_ERROR "no sources under '${ROOT}'")
endif()

foreach(file IN LISTS files)
  string(REGEX REPLACE "^(include|src)/" "" path ${file})
  room_of(${path} room)
  if(NOT room IN_LIST rooms)
    message(SEND_ERROR " ${file} is in a folder that has no rule")
    continue()
  endif()

  file(STRINGS ${ROOT}/${file} lines REGEX "^[ \t]*#[ \t]*include")
  foreach(line IN LISTS lines)
    if(NOT line MATCHES "include[ \t]*[\"<]([^\">]+)")
      continue()
    endif()
    set(header ${CMAKE_MATCH_1})
    room_of(${header} name)
    string(REGEX REPLACE "^metamr/detail/(.*)\\.(hpp|cuh)$" "\\1" part ${header})
    if(name IN_LIST rooms AND file MATCHES "^include/" AND NOT header MATCHES "^metamr/")
      message(SEND_ERROR " ${file} may not include ${header}, which is not installed")
    elseif(NOT name OR name STREQUAL room OR part IN_LIST borrowed_by_${room})
      continue()
    elseif(NOT name IN_LIST allowed_${room})
      message(SEND_ERROR " ${file} may not include ${header} (${name})")
    elseif(room IN_LIST users AND name IN_LIST rooms AND (header MATCHES "/detail/" OR NOT header MATCHES "^metamr/"))
      message(SEND_ERROR " ${file} may not include ${header}, which is not public")
    endif()
  endforeach()
endforeach()
