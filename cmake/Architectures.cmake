# Which GPU architectures to build for. The kernels' tensor-core instructions need compute capability 7.5.

# Sets `out` to those entries of a list such as CMAKE_CUDA_ARCHITECTURES that are too old.
function(metamr_old_architectures architectures out)
  list(FILTER architectures INCLUDE REGEX "^([1-6][0-9]|7[0-4])(-|$)")
  set(${out} "${architectures}" PARENT_SCOPE)
endfunction()

# Sets `out` to the architectures of the GPUs `present` that are recent enough and `known` to nvcc, or else to Hopper's.
# Hopper gets 90a, for its warp-group products. All others get PTX too, so later GPUs can run the result.
function(metamr_choose_architectures present known out)
  list(REMOVE_DUPLICATES present)
  metamr_old_architectures("${present}" old)
  set(chosen "")
  foreach(architecture IN LISTS present)
    if(architecture IN_LIST old)
      message(WARNING "This machine's sm_${architecture} GPU is left out: metamr needs sm_75 or later.")
    elseif(architecture IN_LIST known)
      list(APPEND chosen ${architecture})
    else()
      message(WARNING "This nvcc cannot compile for this machine's sm_${architecture} GPU.")
    endif()
  endforeach()
  if(NOT chosen)
    set(chosen 90)
  endif()
  list(TRANSFORM chosen REPLACE "^90$" 90a)
  set(${out} ${chosen} PARENT_SCOPE)
endfunction()
