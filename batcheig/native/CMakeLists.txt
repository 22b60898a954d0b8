cmake_minimum_required(VERSION 3.22)
project(batcheig LANGUAGES CXX)

set(BATCHEIG_TARGETS "" CACHE STRING
  "Instruction sets beside the baseline: avx2, avx512, wide. Default: avx2 on x86-64, and avx512 if this CPU has it. `wide` is for tests: AVX-512's vector width on any CPU")
option(BATCHEIG_FIXED_SIZES "Unrolled kernels for n = 2 to 4" ON)
set(BATCHEIG_SANITIZE "" CACHE STRING "Passed to -fsanitize=")
option(BATCHEIG_MODULE "Build the Python module, and not only the library under it" ON)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
if(BATCHEIG_SANITIZE)
  add_compile_options(-fsanitize=${BATCHEIG_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  link_libraries(-fsanitize=${BATCHEIG_SANITIZE})  # which, unlike a link option, reaches the users of `core`
endif()

if(CMAKE_OSX_ARCHITECTURES)
  set(architecture ${CMAKE_OSX_ARCHITECTURES})
else()
  set(architecture ${CMAKE_SYSTEM_PROCESSOR})
endif()
if(NOT BATCHEIG_TARGETS AND architecture MATCHES "^(x86_64|AMD64|amd64)$")
  # AVX-512 takes a third of the build, so it is left out where it could not run. Wheels name both.
  set(has_avx512 ON)
  if(EXISTS /proc/cpuinfo AND NOT CMAKE_CROSSCOMPILING)
    file(STRINGS /proc/cpuinfo has_avx512 REGEX "avx512vl" LIMIT_COUNT 1)
  endif()
  set(BATCHEIG_TARGETS avx2)
  if(has_avx512)
    list(APPEND BATCHEIG_TARGETS avx512)
  endif()
endif()

find_package(Threads REQUIRED)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})
file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp entry/*.cpp)
add_library(core STATIC ${runtime_sources} algebras/lapack/routines.cpp)
target_compile_options(core PRIVATE -Wall -Wextra)
target_include_directories(core INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(core PUBLIC Threads::Threads)

# The workers are compiled once per instruction set, each copy in its own namespace.
file(GLOB worker_sources CONFIGURE_DEPENDS workers/*.cpp)
function(add_instruction_set name vector_bytes fixed_sizes)
  if(NOT name STREQUAL baseline)
    list(FILTER worker_sources EXCLUDE REGEX "_lapack\\.cpp$")  # see workers/factories.hpp
  endif()
  add_library(${name} OBJECT ${worker_sources})
  target_compile_definitions(${name} PRIVATE
    BATCHEIG_TARGET=${name} BATCHEIG_VECTOR_BYTES=${vector_bytes} BATCHEIG_FIXED_SIZES=$<BOOL:${fixed_sizes}>)
  # Only explicit FMAs: a contraction could differ between two copies of a loop, and so between positions in a stack.
  target_compile_options(${name} PRIVATE -ffp-contract=off -fno-math-errno -Wall -Wextra -Wno-psabi
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>
    $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-bitwise-instead-of-logical> ${ARGN})
  target_sources(core PRIVATE $<TARGET_OBJECTS:${name}>)
  target_compile_definitions(core PRIVATE BATCHEIG_HAS_${name})
endfunction()

# Few x86 CPUs lack AVX2, so there the baseline saves build time: no unrolled kernels, and less optimisation.
if(avx2 IN_LIST BATCHEIG_TARGETS)
  add_instruction_set(baseline 16 OFF $<$<CONFIG:Release>:-O2>)
  add_instruction_set(avx2 32 ${BATCHEIG_FIXED_SIZES} -mavx2 -mfma)
else()
  add_instruction_set(baseline 16 ${BATCHEIG_FIXED_SIZES})
endif()
if(avx512 IN_LIST BATCHEIG_TARGETS)
  add_instruction_set(avx512 64 ${BATCHEIG_FIXED_SIZES} -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma
    $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized>)  # GCC 12 warns of its own intrinsics
endif()
if(wide IN_LIST BATCHEIG_TARGETS)
  add_instruction_set(wide 64 OFF)
endif()

# Its passes over each matrix, between the BLAS's products, are vectorised only with these. No value changes.
set_source_files_properties(workers/derivative_lapack.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-fno-trapping-math")

# `track` uses the kernels at width 1, so one copy serves every CPU.
target_sources(core PRIVATE tracking/paths.cpp)
set_source_files_properties(tracking/paths.cpp PROPERTIES COMPILE_DEFINITIONS BATCHEIG_TARGET=tracking
  COMPILE_OPTIONS "-ffp-contract=off;-fno-math-errno;$<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-bitwise-instead-of-logical>")

if(BATCHEIG_MODULE)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
  find_package(nanobind CONFIG REQUIRED)
  nanobind_add_module(_native NOMINSIZE STABLE_ABI python/bindings.cpp python/entry.cpp python/track.cpp)
  # The bindings set a task's members by name, and take the names from its declaration.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/batcheig.h)
  file(READ include/batcheig.h header)
  string(REGEX MATCHALL "\n  (int|double) [a-z_]+" members "${header}")
  list(TRANSFORM members REPLACE "\n  [a-z]+ (.+)" "MEMBER(\\1)\n")
  string(JOIN "" members ${members})
  file(CONFIGURE OUTPUT task_members.inc CONTENT "${members}")
  target_include_directories(_native PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(_native PRIVATE core)
  install(TARGETS _native LIBRARY DESTINATION batcheig)
endif()
