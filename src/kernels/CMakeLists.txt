target_sources(heed PRIVATE dispatch.cpp targets.cpp)
heed_kernel_sources(table.cpp)

foreach(folder formats product elementwise attention)
  add_subdirectory(${folder})
endforeach()
