add_library(bench_suite STATIC bench/runner/case.cpp bench/runner/suite.cpp)
target_include_directories(bench_suite PRIVATE examples)
target_compile_options(bench_suite PUBLIC -O1)
target_link_libraries(bench_suite PUBLIC inspan fmt::fmt)

add_executable(inspan_bench bench/runner/measure.cpp bench/runner/main.cpp)
target_link_libraries(inspan_bench PRIVATE bench_suite)

add_test(NAME bench.runner COMMAND inspan_bench heat2d:70x90:float32:fixed:steps=8
  wave:20x24x28:float64:constant:steps=8:receivers=10 hot-spot:64x64:float32:fixed:steps=8)
set_tests_properties(bench.runner PROPERTIES ENVIRONMENT "INSPAN_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")

add_executable(inspan_transfers bench/transfers.cpp bench/runner/case.cpp)
target_include_directories(inspan_transfers PRIVATE src)
target_link_libraries(inspan_transfers PRIVATE inspan fmt::fmt)

add_executable(inspan_team_bench bench/team/balancing.cpp bench/team/host_to_host.cpp bench/team/loads.cpp
  bench/team/main.cpp)
target_include_directories(inspan_team_bench PRIVATE bench src)
target_link_libraries(inspan_team_bench PRIVATE bench_suite Threads::Threads)

add_library(simulator STATIC bench/simulator/scenarios.cpp bench/simulator/simulator.cpp)
target_include_directories(simulator PUBLIC bench src)
target_link_libraries(simulator PUBLIC inspan)
target_link_libraries(engine_tests PRIVATE simulator)
add_executable(inspan_simulate bench/simulator/main.cpp)
target_link_libraries(inspan_simulate PRIVATE simulator fmt::fmt)

foreach(target inspan_bench inspan_team_bench simulator)
  inspan_join_sources(${target})
endforeach()
