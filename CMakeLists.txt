cmake_minimum_required(VERSION 3.25)
project(harrier VERSION 0.1.0 LANGUAGES CXX)

option(HARRIER_TESTS "Build the unit tests" ON)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Library.cmake)

# A folder may include only from the folders that it lists here.
harrier_library(base PUBLIC fmt::fmt Boost::headers nlohmann_json::nlohmann_json Threads::Threads
                PRIVATE CURL::libcurl OpenSSL::SSL spdlog::spdlog PkgConfig::archive PkgConfig::pcre2 PkgConfig::utf8proc)
harrier_library(workflow PUBLIC harrier_base PRIVATE PkgConfig::yaml)
harrier_library(protocol PUBLIC harrier_workflow)
harrier_library(devices PUBLIC harrier_base PRIVATE ${CMAKE_DL_LIBS})
harrier_library(container PUBLIC harrier_devices PRIVATE PkgConfig::archive)
harrier_library(executors PUBLIC harrier_container)
harrier_library(worker PUBLIC harrier_protocol harrier_executors)
harrier_library(daemon PUBLIC harrier_protocol harrier_executors
                PRIVATE tomlplusplus::tomlplusplus PkgConfig::systemd PkgConfig::prometheus)
harrier_library(hub/planner PUBLIC harrier_protocol)
harrier_library(hub PUBLIC harrier_planner)
harrier_library(cli PUBLIC harrier_worker harrier_daemon harrier_hub PRIVATE CLI11::CLI11)
include(cmake/StepHelper.cmake)

set_source_files_properties(base/version.cpp PROPERTIES COMPILE_DEFINITIONS HARRIER_VERSION="${PROJECT_VERSION}"
                                                        SKIP_PRECOMPILE_HEADERS ON)

add_executable(harrier cli/main.cpp)
target_link_libraries(harrier PRIVATE harrier_cli)

include(cmake/Install.cmake)

if(HARRIER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
