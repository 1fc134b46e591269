# Compiles a target's sources of one folder, or of a few, as one file. Most of a small file's time goes to reading
# headers and instantiating the same templates as its neighbours. CMake's own UNITY_BUILD takes CUDA only from 3.31.
# Include this once all targets exist.

# Folders of src whose C++ files are merged as if they were one. Each group is a minute's work at most, which keeps
# cores busy and a compiler within 2 GiB. What nvcc compiles stays with its own folder.
set(metamr_folder_groups
  "(core|exchange|iterate|job)(/.*)?"
  "(data|files)(/.*)?"
  "jobs(/algebra|/linear)?"
  "jobs/(grid|logistic|multiclass|smooth)"
  "jobs/(kmeans|soft)"
  "jobs/(admm|nmf|pca)")

# Sets `out` to a name that the sources of one merged file share.
function(metamr_folder_group target file out)
  cmake_path(GET file PARENT_PATH folder)
  cmake_path(GET file EXTENSION LAST_ONLY extension)
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/src OUTPUT_VARIABLE within)
  get_source_file_property(language ${file} TARGET_DIRECTORY ${target} LANGUAGE)
  if(language STREQUAL CUDA OR extension STREQUAL .cu)
    set(${out} "${folder}|nvcc${extension}" PARENT_SCOPE)
    return()
  endif()
  foreach(group IN LISTS metamr_folder_groups)
    if(within MATCHES "^${group}$")
      set(folder ${group})
    endif()
  endforeach()
  set(${out} ${folder} PARENT_SCOPE)
endfunction()

# Files are merged only with those that have the same settings of their own, which the merged file takes over.
function(metamr_merge_sources target)
  set(settings COMPILE_OPTIONS COMPILE_DEFINITIONS INCLUDE_DIRECTORIES)
  set(groups "")
  get_target_property(directory ${target} SOURCE_DIR)
  get_property(sources TARGET ${target} PROPERTY SOURCES)
  foreach(source IN LISTS sources)
    if(NOT source MATCHES "[.](cpp|cu)$")
      continue()
    endif()
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${directory} NORMALIZE OUTPUT_VARIABLE file)
    metamr_folder_group(${target} ${file} identity)
    foreach(setting IN LISTS settings)
      get_source_file_property(value ${file} TARGET_DIRECTORY ${target} ${setting})
      string(APPEND identity "|${value}")
    endforeach()
    string(MD5 group "${identity}")
    list(APPEND groups ${group})
    list(APPEND members_${group} ${file})
    list(APPEND as_listed_${group} ${source})
  endforeach()

  list(REMOVE_DUPLICATES groups)
  foreach(group IN LISTS groups)
    list(LENGTH members_${group} count)
    if(count LESS 2)
      continue()
    endif()
    list(GET members_${group} 0 first)
    string(REPLACE "${PROJECT_BINARY_DIR}/" "" name ${first})
    string(REPLACE "${PROJECT_SOURCE_DIR}/" "" name ${name})
    set(merged ${PROJECT_BINARY_DIR}/merged/${target}/${name})
    list(TRANSFORM members_${group} REPLACE ".+" "#include \"\\0\"  // NOLINT(bugprone-suspicious-include)\n"
      OUTPUT_VARIABLE lines)
    string(JOIN "" text ${lines})
    file(CONFIGURE OUTPUT ${merged} CONTENT "${text}" @ONLY)

    list(REMOVE_ITEM sources ${as_listed_${group}})
    list(PREPEND sources ${merged})
    foreach(setting IN LISTS settings ITEMS LANGUAGE)
      get_source_file_property(value ${first} TARGET_DIRECTORY ${target} ${setting})
      if(value)
        set_property(SOURCE ${merged} TARGET_DIRECTORY ${target} PROPERTY ${setting} "${value}")
      endif()
    endforeach()
    # GCC takes each included source for a header, where a field of a file-local type would be a mistake.
    set_property(SOURCE ${merged} TARGET_DIRECTORY ${target} APPEND PROPERTY COMPILE_OPTIONS
      $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>
      $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wno-subobject-linkage>)
  endforeach()
  set_property(TARGET ${target} PROPERTY SOURCES ${sources})
endfunction()

block()
  metamr_targets_below(${PROJECT_SOURCE_DIR} targets)
  # The first release's programs stay as their authors wrote them.
  list(REMOVE_ITEM targets test_release)
  foreach(target IN LISTS targets)
    metamr_merge_sources(${target})
  endforeach()
endblock()
