cmake_minimum_required(VERSION 3.22)
project(batcheig_native_tests LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(BATCHEIG_MODULE OFF CACHE BOOL "")
add_subdirectory(../../batcheig/native native)
add_executable(pool_test pool_test.cpp)
target_link_libraries(pool_test PRIVATE core)
