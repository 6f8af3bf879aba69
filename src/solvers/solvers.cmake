file(GLOB_RECURSE solver_sources CONFIGURE_DEPENDS src/solvers/*.cpp)
target_sources(inspan PRIVATE ${solver_sources})
# Their passes over a grid on the host have to vectorise.
set_source_files_properties(${solver_sources} PROPERTIES COMPILE_OPTIONS "-ftree-vectorize;-fno-trapping-math")
