# They share no header with Harrier, so that they cannot share a mistake in the ABI.
foreach(library fake_nvml fake_cuda)
  add_library(${library} MODULE ${library}.cpp)
  target_compile_options(${library} PRIVATE -fno-sanitize=all)
  target_link_options(${library} PRIVATE -fno-sanitize=all)
  set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} UNITY_BUILD OFF)
endforeach()
