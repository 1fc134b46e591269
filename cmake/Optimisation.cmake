# The libraries and the benchmarks get the build type's optimisation. This lowers it for programs whose own code need
# not be fast. Include it once all targets exist.

# An -O option that the target has already comes later, and so wins.
function(metamr_lower_optimisation target level)
  # At -O1, g++ 12 takes empty structs for uninitialised.
  target_compile_options(${target} BEFORE PRIVATE "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<NOT:$<CONFIG:Debug>>>:${level}>"
    $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-maybe-uninitialized>)
  target_compile_definitions(${target} PRIVATE METAMR_BASELINE_VECTORS)
endfunction()

block()
  metamr_targets_below(${PROJECT_SOURCE_DIR} targets)
  foreach(target IN LISTS targets)
    if(target MATCHES "^test_(engine|kmeans_assigner)$")
      # These try the vector code at each width.
    elseif(target MATCHES "^test_(cnn|data_layouts|library|policies|stealing)$")
      metamr_lower_optimisation(${target} -O0)
    elseif(METAMR_QUICK_BUILD AND target MATCHES "^(example_|bench_)")
      metamr_lower_optimisation(${target} -O0)
    elseif(target MATCHES "^(example_|test_|metamr_cli$)")
      metamr_lower_optimisation(${target} -O1)
    endif()
  endforeach()

  if(METAMR_QUICK_BUILD)
    # The engine's suite tries the wider vectors, so the shipped jobs' maps need not.
    get_property(maps GLOBAL PROPERTY METAMR_FUNCTOR_SOURCES)
    set_property(SOURCE ${maps} TARGET_DIRECTORY metamr_jobs APPEND PROPERTY COMPILE_DEFINITIONS METAMR_BASELINE_VECTORS)

    # At the sanitizers' -Og, the tests would spend minutes in the hand-written CPU kernels.
    file(GLOB kernels ${PROJECT_SOURCE_DIR}/src/jobs/*/cpu/*.cpp)
    set_property(SOURCE ${kernels} TARGET_DIRECTORY metamr_jobs APPEND PROPERTY COMPILE_OPTIONS
      $<$<COMPILE_LANGUAGE:CXX>:-O3>)

    # Of a matrix map's files only the products: with sanitizers, the rest would take minutes to compile at -O3.
    # A check of scopes would keep their tiles out of the registers.
    set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/cpu/matrix_products.cpp TARGET_DIRECTORY metamr_core
      APPEND PROPERTY COMPILE_OPTIONS -O3)
    file(GLOB kernels ${PROJECT_SOURCE_DIR}/src/cpu/matrix_*.cpp)
    set_property(SOURCE ${kernels} TARGET_DIRECTORY metamr_core APPEND PROPERTY COMPILE_OPTIONS
      $<$<CXX_COMPILER_ID:GNU>:-fno-sanitize-address-use-after-scope>)

    # The tests start the command hundreds of times, and each start would relocate all of the sanitizers' own data.
    if(TARGET metamr_cli AND CMAKE_CXX_FLAGS MATCHES -fsanitize)
      target_link_options(metamr_cli PRIVATE -no-pie)
    endif()
  endif()
endblock()
