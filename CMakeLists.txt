cmake_minimum_required(VERSION 3.25)
project(harrier VERSION 0.1.0 LANGUAGES CXX)

option(HARRIER_TESTS "Build the unit tests" ON)

include(cmake/Toolchain.cmake)
if(WIN32)
  include(cmake/WindowsDependencies.cmake)
else()
  include(cmake/Dependencies.cmake)
endif()
include(cmake/Library.cmake)

# ARCHITECTURE.md has the table of what each folder may include.
harrier_library(base PUBLIC fmt::fmt Boost::headers nlohmann_json::nlohmann_json Threads::Threads
                PRIVATE CURL::libcurl OpenSSL::SSL spdlog::spdlog PkgConfig::archive PkgConfig::pcre2 PkgConfig::utf8proc)
harrier_library(workflow PUBLIC harrier_base PRIVATE PkgConfig::yaml)
harrier_library(planner PUBLIC harrier_workflow)
harrier_library(protocol PUBLIC harrier_workflow)
harrier_library(devices PUBLIC harrier_base PRIVATE ${CMAKE_DL_LIBS})
harrier_library(container PUBLIC harrier_devices PRIVATE OpenSSL::SSL PkgConfig::archive)
harrier_library(executors PUBLIC harrier_container PRIVATE ${HARRIER_SERVICE_LIBRARIES})
harrier_library(link PUBLIC harrier_executors)
harrier_library(config PUBLIC harrier_link harrier_protocol PRIVATE tomlplusplus::tomlplusplus)
harrier_library(supervisor PUBLIC harrier_link)
harrier_library(worker PUBLIC harrier_supervisor harrier_protocol)
harrier_library(daemon PUBLIC harrier_config PRIVATE ${HARRIER_SERVICE_LIBRARIES} PkgConfig::prometheus PkgConfig::sqlite)
harrier_library(hub PUBLIC harrier_planner harrier_protocol)
harrier_library(cli PUBLIC harrier_worker harrier_daemon harrier_hub PRIVATE CLI11::CLI11)
include(cmake/Page.cmake)

set_source_files_properties(base/version.cpp PROPERTIES COMPILE_DEFINITIONS HARRIER_VERSION="${PROJECT_VERSION}"
                                                        SKIP_PRECOMPILE_HEADERS ON)

add_executable(harrier cli/main.cpp)
target_link_libraries(harrier PRIVATE harrier_cli)

if(WIN32)
  include(cmake/WindowsProgram.cmake)
else()
  include(cmake/StepHelper.cmake)
  include(cmake/Install.cmake)
endif()

if(HARRIER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
