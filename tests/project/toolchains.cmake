# cmake -DROOT=CHECKOUT -P toolchains.cmake
# Feeds the build's choices the GPUs and libraries of other machines.
cmake_minimum_required(VERSION 3.25)
include(${ROOT}/cmake/Architectures.cmake)
include(${ROOT}/cmake/Blas.cmake)

function(expect expected)
  if(NOT result STREQUAL expected)
    message(SEND_ERROR "expected '${expected}', but got '${result}'")
  endif()
endfunction()

set(known 70 75 80 90 100)
metamr_choose_architectures("70;70" "${known}" result)
expect(90a)
metamr_choose_architectures("70;80;80;90;120" "${known}" result)
expect("80;90a")
metamr_old_architectures("61;70-real;72;75;90a;100;120-virtual;native" result)
expect("61;70-real;72")

set(OpenMP_CXX_LIBRARIES /gcc/libgomp.so)
set(layers /mkl/libmkl_intel_lp64.so /mkl/libmkl_gnu_thread.so /mkl/libmkl_core.so)
metamr_with_gnu_openmp("/mkl/libmkl_intel_lp64.so;/mkl/libmkl_intel_thread.so;/mkl/libmkl_core.so;/c/libiomp5.so;-lm" result)
expect("${layers};-lm;/gcc/libgomp.so")
metamr_with_gnu_openmp(/mkl/libmkl_rt.so result)
expect("${layers};/gcc/libgomp.so")
metamr_with_gnu_openmp(/lib/libopenblas.so result)
expect(/lib/libopenblas.so)
