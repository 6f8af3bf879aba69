find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB cli_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
add_executable(inspan_cli ${cli_sources})
set_target_properties(inspan_cli PROPERTIES OUTPUT_NAME inspan)
target_compile_definitions(inspan_cli PRIVATE INSPAN_VERSION="${PROJECT_VERSION}")
target_link_libraries(inspan_cli PRIVATE inspan fmt::fmt CLI11::CLI11 nlohmann_json::nlohmann_json)

# Optimising these two libraries' templates would triple their build time for no gain that a user could see.
set_source_files_properties(cli/arguments.cpp cli/json.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(cli/hot_block.cpp PROPERTIES COMPILE_OPTIONS -O3)
inspan_join_sources(inspan_cli)
