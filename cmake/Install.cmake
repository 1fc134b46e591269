# Installs two components: metamr_libraries, with the headers and the CMake package, and metamr_command.
# CPack puts both in one archive.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(${CMAKE_CURRENT_LIST_DIR}/MpiFamily.cmake)

block()
  get_property(libraries GLOBAL PROPERTY METAMR_COMPONENTS)
  set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/metamr)
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME metamr_libraries)

  # Our own shared libraries are found from wherever the prefix is moved to, and CUDA's where they are now.
  set_target_properties(${libraries} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  set_property(TARGET ${libraries} APPEND PROPERTY INSTALL_RPATH $ORIGIN)
  install(TARGETS ${libraries} EXPORT metamrTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/metamr TYPE INCLUDE)
  install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/metamr)

  metamr_mpi_family(metamr_mpi)
  configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/metamrConfig.cmake.in
    ${PROJECT_BINARY_DIR}/package/metamrConfig.cmake INSTALL_DESTINATION ${package_dir} NO_SET_AND_CHECK_MACRO)
  write_basic_package_version_file(${PROJECT_BINARY_DIR}/package/metamrConfigVersion.cmake
    COMPATIBILITY AnyNewerVersion)
  install(EXPORT metamrTargets NAMESPACE metamr:: DESTINATION ${package_dir})
  install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})
  install(FILES ${CMAKE_CURRENT_LIST_DIR}/Blas.cmake ${CMAKE_CURRENT_LIST_DIR}/BuildType.cmake
    ${CMAKE_CURRENT_LIST_DIR}/MpiFamily.cmake DESTINATION ${package_dir})

  if(TARGET metamr_cli)
    file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_target_properties(metamr_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    set_property(TARGET metamr_cli APPEND PROPERTY INSTALL_RPATH $ORIGIN/${to_libraries})
    if(NOT BUILD_SHARED_LIBS)
      # Otherwise CMake pads the built command's run path with empty entries, which search the current directory.
      set_target_properties(metamr_cli PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
    endif()
    install(TARGETS metamr_cli COMPONENT metamr_command)
  endif()
endblock()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "/[.]git/" "/build[^/]*/")
  include(CPack)
endif()
