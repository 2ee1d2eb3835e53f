set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

# Where a preset compiles several sources as one, Asio and nlohmann/json are instantiated once for all of them. So the
# names in the unnamed namespaces of one folder must differ.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)
if(CMAKE_UNITY_BUILD)
  # GCC takes each source of a batch for a header.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()

add_compile_options(-Wall -Wextra $<$<CXX_COMPILER_ID:GNU>:-Wshadow=local> -Wnon-virtual-dtor)
# Only with the compiler that the code is kept clean for: another one's new warning must not stop a user's build.
if((CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13) OR HARRIER_WINDOWS_SDK)
  add_compile_options(-Werror)
endif()
# Clang finds these inside libstdc++ 12.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
# Designated initialisers leave the other members at their defaults on purpose.
add_compile_options(-Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 raises these falsely: in std::string's operator+ (bug 105329) and in Asio's frame allocator (bug 109224).
  add_compile_options(-Wno-restrict -Wno-mismatched-new-delete)
endif()

if(WIN32)
  # Without completion ports Asio waits for a socket to be ready, as on Linux, and can hand one back to libcurl.
  add_compile_definitions(BOOST_ASIO_DISABLE_IOCP)
  # That version is Windows Server 2019.
  add_compile_definitions(NOGDI NOMINMAX NTDDI_VERSION=0x0A000006 WIN32_LEAN_AND_MEAN)
endif()

find_program(HARRIER_CCACHE ccache)
if(HARRIER_CCACHE)
  # Relative paths let every checkout share one cache; the sloppiness is what precompiled headers need.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${HARRIER_CCACHE})
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
endif()

find_program(HARRIER_MOLD mold)
if(HARRIER_MOLD AND NOT CMAKE_CROSSCOMPILING)
  add_link_options(-fuse-ld=mold)
endif()
