# Builds the page's files into the program.
file(GLOB page_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/daemon/web/page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
set(page_entries "")
foreach(page_file ${page_files})
  get_filename_component(page_name ${page_file} NAME)
  file(READ ${page_file} page_text)
  string(APPEND page_entries "    {\"${page_name}\", R\"page(${page_text})page\"},\n")
endforeach()
file(CONFIGURE OUTPUT page_files.cpp @ONLY CONTENT [[
#include "daemon/web/page_files.hpp"

#include <utility>

namespace {
constexpr std::pair<std::string_view, std::string_view> built_in_files[] = {
@page_entries@};
}

std::string_view harrier::daemon::page_file(std::string_view name) {
  for (const auto& [each, text] : built_in_files) {
    if (each == name) return text;
  }
  return {};
}
]])
target_sources(harrier_daemon PRIVATE ${PROJECT_BINARY_DIR}/page_files.cpp)
set_source_files_properties(${PROJECT_BINARY_DIR}/page_files.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -Wno-overlength-strings)
