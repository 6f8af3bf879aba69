find_package(PNG REQUIRED)

file(GLOB io_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
target_sources(inspan PRIVATE ${io_sources})
target_link_libraries(inspan PRIVATE PNG::PNG)
