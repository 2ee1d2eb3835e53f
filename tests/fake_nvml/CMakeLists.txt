# It shares no header with Harrier, so that it cannot share a mistake in the ABI.
add_library(fake_nvml MODULE fake_nvml.cpp)
target_compile_options(fake_nvml PRIVATE -fno-sanitize=all)
target_link_options(fake_nvml PRIVATE -fno-sanitize=all)
set_target_properties(fake_nvml PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} UNITY_BUILD OFF)
