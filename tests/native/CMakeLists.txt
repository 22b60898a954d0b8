cmake_minimum_required(VERSION 3.22)
project(batcheig_native_tests LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(BATCHEIG_MODULE OFF CACHE BOOL "")
add_subdirectory(../../batcheig/native native)
add_executable(pool_test pool_test.cpp)
target_link_libraries(pool_test PRIVATE core)
add_executable(team_test team_test.cpp)
target_link_libraries(team_test PRIVATE core)

# The stages of the blocked general solver, for `ctest` after building `stages`. Margins and tiles depend on the width
# of a vector, so each type has another.
enable_testing()
add_custom_target(stages)
function(add_stage_test name number vector_bytes)
  add_executable(${name} EXCLUDE_FROM_ALL general_test.cpp ../../batcheig/native/runtime/arena.cpp)
  target_include_directories(${name} PRIVATE ../../batcheig/native)
  target_compile_definitions(${name} PRIVATE
    BATCHEIG_TARGET=tested NUMBER=${number} BATCHEIG_VECTOR_BYTES=${vector_bytes})
  target_compile_options(${name} PRIVATE -ffp-contract=off -Wno-psabi)
  add_dependencies(stages ${name})
  add_test(NAME ${name} COMMAND ${name})
endfunction()
add_stage_test(float32_stages float 32)
add_stage_test(float64_stages double 16)
add_stage_test(complex64_stages Complex<float> 64)
add_stage_test(complex128_stages Complex<double> 32)
