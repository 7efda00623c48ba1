get_property(heed_libraries GLOBAL PROPERTY HEED_LIBRARIES)

# A DLL exports all its functions. They cannot take the place of a program's own, and Windows's linkers refuse a symbol
# that comes both from a DLL and from an archive.
if(WIN32)
  set_target_properties(${heed_libraries} PROPERTIES WINDOWS_EXPORT_ALL_SYMBOLS ON DEFINE_SYMBOL "")
  return()
endif()

# Elsewhere, a shared library exports only what its headers mark with HEED_API. Targets with the property
# HEED_USES_INTERNALS (the libraries above it, and the tests) take the rest from an archive of the same objects, which is
# not installed.
include(CheckLinkerFlag)
set(heed_version_script ${CMAKE_CURRENT_LIST_DIR}/exports.map)
check_linker_flag(CXX LINKER:--version-script=${heed_version_script},--exclude-libs,ALL HEED_LINKER_HIDES_SYMBOLS)

foreach(library IN LISTS heed_libraries)
  if(HEED_LINKER_HIDES_SYMBOLS)
    target_link_options(${library} PRIVATE LINKER:--version-script=${heed_version_script},--exclude-libs,ALL)
  endif()

  get_target_property(borrowed_objects ${library} SOURCES)
  list(FILTER borrowed_objects INCLUDE REGEX "TARGET_OBJECTS")
  add_library(${library}_internals STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:${library}> ${borrowed_objects})
  set_target_properties(${library}_internals PROPERTIES LINKER_LANGUAGE CXX)
  get_target_property(dependencies ${library} LINK_LIBRARIES)
  target_link_libraries(${library}_internals PRIVATE ${dependencies})
  target_link_libraries(${library} INTERFACE
                        $<BUILD_INTERFACE:$<$<BOOL:$<TARGET_PROPERTY:HEED_USES_INTERNALS>>:${library}_internals>>)
endforeach()
