# `cmake --install`: the libraries, their headers, the programs, and a package for find_package(heed).
# Every path in it is relative, so the prefix can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(heed_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/heed)
file(RELATIVE_PATH heed_bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
if(APPLE)
  set(heed_origin @loader_path)
else()
  set(heed_origin $ORIGIN)
endif()

foreach(library heed heed_seq2seq heed_transformer)
  if(TARGET ${library})
    string(REPLACE heed_ "" name ${library})
    set_target_properties(${library} PROPERTIES EXPORT_NAME ${name} INSTALL_RPATH ${heed_origin}
                          VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
    install(TARGETS ${library} EXPORT heed INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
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
install(EXPORT heed NAMESPACE heed:: FILE heed-targets.cmake DESTINATION ${heed_package_dir})
write_basic_package_version_file(heed-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/heed-config.cmake ${PROJECT_BINARY_DIR}/heed-config-version.cmake DESTINATION ${heed_package_dir})
