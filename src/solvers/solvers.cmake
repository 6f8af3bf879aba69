file(GLOB_RECURSE solver_sources CONFIGURE_DEPENDS src/solvers/*.cpp)
find_package(muparser REQUIRED)
target_sources(inspan PRIVATE ${solver_sources})
target_link_libraries(inspan PRIVATE muparser::muparser)
# Their passes over a grid on the host have to vectorise.
set_source_files_properties(${solver_sources} PROPERTIES COMPILE_OPTIONS "-ftree-vectorize;-fno-trapping-math")
# #embed is not yet in the standard.
set_source_files_properties(src/solvers/denoise/learned/weights.cpp PROPERTIES COMPILE_OPTIONS -Wno-c++26-extensions)
# ccache does not see what is embedded, so the command line has to change with it.
file(GLOB weights src/solvers/denoise/learned/*.weights)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${weights})
foreach(file ${weights})
  file(MD5 ${file} digest)
  set_property(SOURCE src/solvers/denoise/learned/weights.cpp APPEND PROPERTY COMPILE_DEFINITIONS WEIGHTS_${digest})
endforeach()
