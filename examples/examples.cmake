add_executable(stencil_examples examples/stencils/main.cpp)
target_compile_options(stencil_examples PRIVATE -O1)
target_link_libraries(stencil_examples PRIVATE inspan)

foreach(name heat1d heat2d heat3d conductivity box9 box27 wave gray-scott fdtd perona-malik brightness)
  add_test(NAME example.${name} COMMAND stencil_examples ${name})
  set_tests_properties(example.${name} PROPERTIES ENVIRONMENT "INSPAN_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
endforeach()
