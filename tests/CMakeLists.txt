find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# Optimising test code costs more time than it saves.
add_compile_options(-O0)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(harrier_test_support STATIC ${support})
target_link_libraries(harrier_test_support PUBLIC harrier_base GTest::gmock rapidcheck)
target_precompile_headers(harrier_test_support PRIVATE ${HARRIER_COMMON_HEADERS} <gmock/gmock.h>)

add_subdirectory(fake_clock)
add_subdirectory(fake_nvml)
add_subdirectory(fuzz)

# tests/FOLDER mirrors FOLDER and becomes the program FOLDER_tests.
foreach(folder base workflow planner protocol devices container executors link config supervisor worker daemon hub cli)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(sources)
    add_executable(${folder}_tests ${sources})
    target_link_libraries(${folder}_tests PRIVATE harrier_${folder} harrier_test_support GTest::gtest_main)
    target_precompile_headers(${folder}_tests REUSE_FROM harrier_test_support)
    add_test(NAME ${folder} COMMAND ${folder}_tests --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${folder} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 300)
  endif()
endforeach()
