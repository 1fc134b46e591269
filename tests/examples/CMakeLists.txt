set(table ${CMAKE_CURRENT_BINARY_DIR}/plane.csv)
file(WRITE ${table} "a,b,y\n1,0,2\n0,1,-3\n1,1,-1\n-1,2,-8\n2,-1,7\n")

function(check_example name level expected)
  metamr_add_rank_test(example.${name} ${level} 2 ${MPIEXEC_NUMPROC_FLAG} 2 $<TARGET_FILE:example_${name}> ${ARGN})
  set_tests_properties(example.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}"
    SKIP_REGULAR_EXPRESSION "cannot run on a GPU")
endfunction()

function(check_on_both_levels name expected)
  check_example(${name} cpu "${expected}" ${ARGN})
  if(METAMR_WITH_CUDA)
    check_example(${name}_gpu cuda "${expected}" ${ARGN})
  endif()
endfunction()

set(images ${CMAKE_CURRENT_BINARY_DIR}/images.csv)
file(WRITE ${images} "9,9,0,0,up\n0,0,9,9,down\n8,9,1,0,up\n1,0,9,8,down\n")
check_example(cnn cpu "accuracy 1, " ${images})
check_example(kmeans cpu "sizes 5, inertia 135.6\n" ${table} 1)
check_example(linear_regression cpu "weights 2 -3, .* R2 1\n" ${table})
check_on_both_levels(team_map "weights 2 -3 after" ${table})
check_on_both_levels(tile_map "means from 49.5 to 1149.5")
check_on_both_levels(value_map "524 steps from 837799. the mean is 131")
