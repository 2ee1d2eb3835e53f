# The static libraries of scripts/windows/sdk.sh, from the source trees in SOURCES.
# Their own build files would spend minutes on probing a platform whose answers are known.
cmake_minimum_required(VERSION 3.25)
project(windows_sdk LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
add_compile_options(-O2 -w -DNDEBUG -fstack-protector-strong)
include_directories(SYSTEM ${HARRIER_WINDOWS_SDK}/include)

function(library name)
  list(TRANSFORM ARGN PREPEND ${SOURCES}/)
  file(GLOB files ${ARGN})
  add_library(${name} STATIC ${files})
  install(TARGETS ${name})
endfunction()

# Without HAVE_CONFIG_H it reads its own lib/config-win32.h.
library(curl curl/lib/*.c curl/lib/curlx/*.c curl/lib/vauth/*.c curl/lib/vquic/*.c curl/lib/vtls/*.c)
target_include_directories(curl PRIVATE ${SOURCES}/curl/include ${SOURCES}/curl/lib)
target_compile_definitions(curl PRIVATE BUILDING_LIBCURL CURL_STATICLIB HTTP_ONLY HAVE_LIBZ USE_IPV6 USE_SCHANNEL
                                        USE_WINDOWS_SSPI UNICODE _UNICODE)
set_target_properties(curl PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
install(DIRECTORY ${SOURCES}/curl/include/curl TYPE INCLUDE FILES_MATCHING PATTERN *.h)

file(CONFIGURE OUTPUT archive/config.h CONTENT [[
#include "../contrib/android/config/windows_host.h"
#undef WINVER
#undef _WIN32_WINNT
#define _WIN32_WINNT 0x0A00
#define HAVE_ZLIB_H 1
#define HAVE_LIBZ 1
#define HAVE_GMTIME_S 1
#define HAVE__MKGMTIME 1
#define HAVE_WMEMMOVE 1
#define HAVE_DECL_INT32_MAX 1
#define HAVE_DECL_INT32_MIN 1
#define HAVE_DECL_INTMAX_MAX 1
#define HAVE_DECL_INTMAX_MIN 1
#define HAVE_DECL_UINTMAX_MAX 1
#define __LIBARCHIVE_CONFIG_H_INCLUDED 1
]])
library(archive libarchive/libarchive/*.c)
get_target_property(files archive SOURCES)
list(FILTER files EXCLUDE REGEX "read_support_format_(7zip|all|ar|by_code|cab|cpio|iso9660|lha|mtree|rar5?|warc|xar)\\.c$")
set_target_properties(archive PROPERTIES SOURCES "${files}")
target_include_directories(archive PRIVATE ${PROJECT_BINARY_DIR}/archive ${SOURCES}/libarchive/libarchive)
target_compile_definitions(archive PRIVATE HAVE_CONFIG_H LIBARCHIVE_STATIC)
target_precompile_headers(archive PRIVATE <archive_platform.h>)
install(FILES ${SOURCES}/libarchive/libarchive/archive.h ${SOURCES}/libarchive/libarchive/archive_entry.h TYPE INCLUDE)

library(utf8proc utf8proc/utf8proc.c)
target_compile_definitions(utf8proc PRIVATE UTF8PROC_STATIC)
install(FILES ${SOURCES}/utf8proc/utf8proc.h TYPE INCLUDE)

library(fmt fmtlib/src/format.cc)

library(spdlog spdlog/src/spdlog.cpp spdlog/src/async.cpp spdlog/src/*_sinks.cpp)
target_compile_definitions(spdlog PRIVATE SPDLOG_COMPILED_LIB)
set_target_properties(spdlog PROPERTIES UNITY_BUILD ON)

file(CONFIGURE OUTPUT prometheus/detail/core_export.h CONTENT "#define PROMETHEUS_CPP_CORE_EXPORT\n")
library(prometheus prometheus-cpp/core/src/*.cc prometheus-cpp/core/src/detail/*.cc)
target_include_directories(prometheus PRIVATE ${PROJECT_BINARY_DIR} ${SOURCES}/prometheus-cpp/core/include)
set_target_properties(prometheus PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
install(DIRECTORY ${SOURCES}/prometheus-cpp/core/include/prometheus ${PROJECT_BINARY_DIR}/prometheus TYPE INCLUDE)
