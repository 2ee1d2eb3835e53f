add_library(fake_clock MODULE fake_clock.cpp)
target_compile_options(fake_clock PRIVATE -fno-sanitize=all)
target_link_options(fake_clock PRIVATE -fno-sanitize=all)
set_target_properties(fake_clock PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} UNITY_BUILD OFF)
