# Every preset compiles the targets, so that they keep up with the code. Only `fuzz` links them.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(harrier_fuzz_targets OBJECT ${sources})
target_link_libraries(harrier_fuzz_targets PUBLIC harrier_worker harrier_hub)

if(HARRIER_FUZZ)
  add_executable(harrier-fuzz)
  target_link_libraries(harrier-fuzz PRIVATE harrier_fuzz_targets)
  target_link_options(harrier-fuzz PRIVATE -fsanitize=fuzzer)
  set_target_properties(harrier-fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
