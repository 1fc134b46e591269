metamr_add_component(cuda backend.cpp devices.cpp fixed_point.cu gather.cu launch.cpp log_passes.cpp sort.cu
  sparse_passes.cpp team_plan.cpp matrix/fused_plan.cpp matrix/half_plan.cpp)
metamr_hopper_sources(metamr_cuda metamr_matrix_products matrix/blocked.cu matrix/half_model.cu matrix/pass.cu)
target_link_libraries(metamr_matrix_products PRIVATE metamr::core CUDA::cudart)
target_compile_options(metamr_matrix_products PRIVATE -std=c++20)
if(CMAKE_CUDA_ARCHITECTURES STREQUAL "90a")
  set_property(SOURCE devices.cpp APPEND PROPERTY COMPILE_DEFINITIONS METAMR_ONLY_HOPPER)
endif()
target_link_libraries(metamr_cuda PUBLIC metamr::core CUDA::cudart PRIVATE ${CMAKE_DL_LIBS})
# CMake 3.25 knows no cuda_std_20. The headers refuse a call that lacks METAMR_HD; the flag covers code above them.
target_compile_options(metamr_cuda PUBLIC
  "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--Werror=cross-execution-space-call>")
