# `cmake --install`: the libraries, their headers, the programs, and a package for find_package(heed).
# Every path into the prefix is relative, so the prefix can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(heed_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/heed)
file(RELATIVE_PATH heed_bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
if(APPLE)
  set(heed_origin @loader_path)
else()
  set(heed_origin $ORIGIN)
endif()

# A static heed::seq2seq leaves utf8proc for the user's program to link, unless it holds a downloaded copy.
set(heed_links_utf8proc OFF)
if(TARGET heed_seq2seq AND NOT BUILD_SHARED_LIBS AND NOT heed_utf8proc_is_compiled_in)
  set(heed_links_utf8proc ON)
  get_filename_component(heed_utf8proc_folder "${HEED_UTF8PROC_LIBRARY}" DIRECTORY)
  target_link_libraries(heed_seq2seq INTERFACE $<INSTALL_INTERFACE:$<LINK_ONLY:heed::utf8proc>>)
endif()

if(TARGET heed_seq2seq AND NOT BUILD_SHARED_LIBS AND NOT WIN32 AND NOT Iconv_IS_BUILT_IN)
  target_link_libraries(heed_seq2seq INTERFACE $<INSTALL_INTERFACE:$<LINK_ONLY:iconv>>)
endif()

# The libraries of models each have a file of their own, so that a project needs only the dependencies of those it names.
get_property(heed_libraries GLOBAL PROPERTY HEED_LIBRARIES)
set_target_properties(${heed_libraries} PROPERTIES INSTALL_RPATH ${heed_origin} VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
foreach(library heed_formula ${heed_libraries})
  string(REPLACE heed_ "" name ${library})
  set_target_properties(${library} PROPERTIES EXPORT_NAME ${name})
  string(REGEX REPLACE "-(formula|attention|heed)$" "" export heed-${name})
  install(TARGETS ${library} EXPORT ${export} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  if(NOT name MATCHES "formula|attention")
    install(EXPORT ${export} NAMESPACE heed:: FILE ${export}-targets.cmake DESTINATION ${heed_package_dir})
  endif()
endforeach()

if(HEED_BUILD_EXAMPLES)
  foreach(program attend seq2seq embed translate generate)
    if(TARGET ${program})
      set_target_properties(${program} PROPERTIES INSTALL_RPATH ${heed_origin}/${heed_bin_to_lib})
      install(TARGETS ${program})
    endif()
  endforeach()
endif()

install(DIRECTORY include/heed TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
write_basic_package_version_file(heed-config-version.cmake COMPATIBILITY SameMajorVersion)
configure_file(cmake/heed-config.cmake.in heed-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/heed-config.cmake ${PROJECT_BINARY_DIR}/heed-config-version.cmake
        DESTINATION ${heed_package_dir})
