# Read by find_package(heed). The user's Eigen need not be the one that built the library; the headers check its version.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
if(NOT TARGET Eigen3::Eigen)
  find_dependency(Eigen3 CONFIG)
endif()
include("${CMAKE_CURRENT_LIST_DIR}/heed-targets.cmake")
