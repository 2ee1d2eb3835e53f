set(HARRIER_COMMON_HEADERS
    <algorithm> <chrono> <filesystem> <functional> <map> <memory> <optional> <set> <string> <unordered_map> <utility>
    <variant> <vector> <boost/asio/awaitable.hpp> <boost/asio/this_coro.hpp> <fmt/format.h> <nlohmann/json.hpp>)

# One precompiled header serves every library.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(harrier_pch OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
target_link_libraries(harrier_pch PRIVATE fmt::fmt Boost::headers nlohmann_json::nlohmann_json Threads::Threads)
target_precompile_headers(harrier_pch PRIVATE ${HARRIER_COMMON_HEADERS})

# Makes the static library harrier_FOLDER of every source in FOLDER. The other arguments are what it links.
function(harrier_library folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  # These are parts of programs of their own.
  list(FILTER sources EXCLUDE REGEX "/(main|launcher|shim)\\.cpp$")
  set(foreign windows)
  if(WIN32)
    set(foreign "linux|docker")
  endif()
  list(FILTER sources EXCLUDE REGEX "/${folder}/([a-z_]+/)?(${foreign})/")
  add_library(harrier_${folder} STATIC ${sources} ${PROJECT_BINARY_DIR}/empty.cpp)
  target_include_directories(harrier_${folder} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(harrier_${folder} ${ARGN})
  target_precompile_headers(harrier_${folder} REUSE_FROM harrier_pch)
endfunction()
