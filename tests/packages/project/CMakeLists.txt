# A user's project. It takes Inspan from INSPAN_SOURCE if that is given, and otherwise from an installation.
cmake_minimum_required(VERSION 4.4)
project(user LANGUAGES CXX)

if(INSPAN_SOURCE)
  include(FetchContent)
  FetchContent_Declare(inspan SOURCE_DIR ${INSPAN_SOURCE})
  FetchContent_MakeAvailable(inspan)
else()
  find_package(inspan 0.1 REQUIRED)
endif()

add_executable(user main.cpp)
target_link_libraries(user PRIVATE inspan::inspan)
