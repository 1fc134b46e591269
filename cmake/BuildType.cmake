# A consumer's maps are templates, so they are compiled with its flags and not with the libraries'.
# This warns, once, if it has chosen neither a build type nor an -O option.
function(metamr_warn_without_build_type)
  get_property(warned GLOBAL PROPERTY METAMR_WARNED_OF_BUILD_TYPE)
  get_directory_property(options COMPILE_OPTIONS)
  if(warned OR CMAKE_BUILD_TYPE OR CMAKE_CONFIGURATION_TYPES OR " ${CMAKE_CXX_FLAGS};${options}" MATCHES "[ ;:]-O")
    return()
  endif()
  set_property(GLOBAL PROPERTY METAMR_WARNED_OF_BUILD_TYPE ON)
  message(WARNING "This project has no build type, so its metamr maps will not be optimised, and will run 12 to 24 "
    "times slower on a CPU. Configure it with -DCMAKE_BUILD_TYPE=Release, or with Debug if you want no optimisation.")
endfunction()
