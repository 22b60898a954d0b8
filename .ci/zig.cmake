# Clang as the ziglang package has it, for any system: set the variable ZIG_TARGET, as to x86_64-windows-gnu.
# GCC misaligns the spills of AVX registers on Windows, and MSVC has no vector extensions.
execute_process(COMMAND python -c "import pathlib, ziglang; print(pathlib.Path(ziglang.__file__).parent.as_posix())"
  OUTPUT_VARIABLE zig_folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_program(zig zig PATHS ${zig_folder} NO_DEFAULT_PATH REQUIRED)

if($ENV{ZIG_TARGET} MATCHES windows AND NOT CMAKE_HOST_WIN32)
  set(CMAKE_SYSTEM_NAME Windows)
  set(CMAKE_SYSTEM_PROCESSOR AMD64)
endif()
set(CMAKE_CXX_COMPILER ${zig} c++ -target $ENV{ZIG_TARGET} -mcpu=baseline -g0)
set(CMAKE_CXX_CREATE_STATIC_LIBRARY "\"${zig}\" ar rcs <TARGET> <OBJECTS>")
set(CMAKE_CXX_LINKER_DEPFILE_SUPPORTED OFF)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
