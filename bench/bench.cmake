add_executable(inspan_bench bench/runner/case.cpp bench/runner/suite.cpp bench/runner/measure.cpp bench/runner/main.cpp)
target_include_directories(inspan_bench PRIVATE examples)
target_compile_options(inspan_bench PRIVATE -O1)
target_link_libraries(inspan_bench PRIVATE inspan fmt::fmt)

add_test(NAME bench.runner COMMAND inspan_bench heat2d:70x90:float32:fixed:steps=8
  wave:20x24x28:float64:constant:steps=8:receivers=10 hot-spot:64x64:float32:fixed:steps=8)
set_tests_properties(bench.runner PROPERTIES ENVIRONMENT "INSPAN_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")

add_executable(inspan_transfers bench/transfers.cpp bench/runner/case.cpp)
target_include_directories(inspan_transfers PRIVATE src)
target_link_libraries(inspan_transfers PRIVATE inspan fmt::fmt)
