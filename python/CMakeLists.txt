# The module metamr. In a build directory it can be imported with PYTHONPATH=<build>/python.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
if(NOT nanobind_DIR)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(nanobind 3 CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/metamr)
nanobind_add_module(metamr_python NB_SUPPRESS_WARNINGS NOMINSIZE
  src/fits.cpp src/labels.cpp src/levels.cpp src/models.cpp src/module.cpp src/tables.cpp)
set_target_properties(metamr_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(metamr_python PRIVATE metamr::metamr)
# The libraries' symbols must not meet those of other modules in the process.
target_link_options(metamr_python PRIVATE LINKER:--exclude-libs,ALL)
list(JOIN MPI_CXX_LIBRARIES " " mpi_files)
target_compile_definitions(metamr_python PRIVATE
  METAMR_MPI_FILES="${mpi_files}" $<$<BOOL:${METAMR_WITH_CUDA}>:METAMR_WITH_CUDA>)
metamr_warnings(metamr_python)
if(METAMR_QUICK_BUILD)
  metamr_lower_optimisation(metamr_python -O0)
  target_compile_options(nanobind-static PRIVATE -O0)
else()
  metamr_lower_optimisation(metamr_python -O1)
  # The only loops over rows.
  set_source_files_properties(src/labels.cpp PROPERTIES COMPILE_OPTIONS "-O3;-UMETAMR_BASELINE_VECTORS")
endif()
if(METAMR_UNITY_BUILD)
  metamr_merge_sources(metamr_python)
  metamr_merge_sources(nanobind-static)
endif()

if(SKBUILD)
  install(TARGETS metamr_python LIBRARY DESTINATION metamr)
else()
  file(GLOB sources CONFIGURE_DEPENDS metamr/*.py metamr/*.pyi metamr/py.typed)
  file(MAKE_DIRECTORY ${package})
  foreach(source IN LISTS sources)
    cmake_path(GET source FILENAME name)
    file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
  endforeach()
endif()

if(METAMR_BUILD_TESTS)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/python ${PROJECT_BINARY_DIR}/tests/python)
endif()
