# How the libraries are made, and how their sources are compiled. These flags come after a parent project's, so they win.
# None is public.
set(CMAKE_UNITY_BUILD ${HEED_UNITY_BUILD})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

function(heed_warnings target)
  target_compile_options(${target} PRIVATE ${heed_warning_flags})
endfunction()

# Lets the target index containers with the signed Index, without a warning.
function(heed_signed_indices target)
  set_target_properties(${target} PROPERTIES HEED_SIGNED_INDICES ON)
endfunction()

# A library for users, which stands on the library `below`. In a subproject it is built only if something links it.
function(heed_library name below)
  add_library(${name} ${ARGN})
  string(REPLACE heed_ "" short_name ${name})
  add_library(heed::${short_name} ALIAS ${name})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(${name} PUBLIC ${below} PRIVATE Threads::Threads)
  if(NOT PROJECT_IS_TOP_LEVEL AND NOT HEED_INSTALL)
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
  set_property(GLOBAL APPEND PROPERTY HEED_LIBRARIES ${name})
endfunction()

# Eigen gets a name of its own, so that the linker cannot merge our templates with the user's or with those of another
# instruction set. IEEE behaviour is restored under a parent's -ffast-math.
function(heed_library_sources target eigen_name)
  target_compile_features(${target} PRIVATE cxx_std_17)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(${target} PRIVATE Eigen=${eigen_name} EIGEN_DONT_PARALLELIZE)
  target_compile_options(${target} PRIVATE ${heed_ieee_flags} "$<$<CONFIG:Release>:${heed_lean_flags}>")
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON HEED_USES_INTERNALS ON)
  if(BUILD_SHARED_LIBS AND NOT WIN32)
    set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  endif()
  heed_warnings(${target})
endfunction()

# heed_objects(NAME [EIGEN name] INTO library...): objects that are compiled once, and join each of these libraries.
function(heed_objects name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" EIGEN INTO)
  if(NOT arg_EIGEN)
    set(arg_EIGEN heed_eigen)
  endif()
  add_library(${name} OBJECT EXCLUDE_FROM_ALL)
  heed_library_sources(${name} ${arg_EIGEN})
  target_link_libraries(${name} PRIVATE Eigen3::Eigen Threads::Threads)
  foreach(library IN LISTS arg_INTO)
    target_sources(${library} PRIVATE $<TARGET_OBJECTS:${name}>)
  endforeach()
endfunction()
