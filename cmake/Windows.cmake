# A toolchain file: builds for 64-bit Windows against HARRIER_WINDOWS_SDK, which scripts/windows/sdk.sh makes.
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES HARRIER_WINDOWS_SDK)
if(NOT HARRIER_WINDOWS_SDK)
  message(FATAL_ERROR "Set HARRIER_WINDOWS_SDK to the folder that scripts/windows/sdk.sh prints")
endif()

set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_SYSROOT ${HARRIER_WINDOWS_SDK})
set(CMAKE_C_COMPILER clang-19)
set(CMAKE_C_COMPILER_TARGET x86_64-w64-mingw32)
set(CMAKE_CXX_COMPILER clang++-19)
set(CMAKE_CXX_COMPILER_TARGET x86_64-w64-mingw32)
set(CMAKE_RC_COMPILER llvm-windres-19)
set(CMAKE_STRIP llvm-strip-19 CACHE FILEPATH "")

set(CMAKE_C_FLAGS_INIT "-D_WIN32_WINNT=0x0A00 -ffunction-sections")
# GCC built libstdc++, and emulates thread-local storage. Without the same here, std::call_once does not link.
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT} -femulated-tls")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-fuse-ld=lld-19 -static -pthread -Wl,--gc-sections")
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})
set(CMAKE_MODULE_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
