target_link_libraries(harrier_base PUBLIC advapi32 crypt32 netapi32 ntdll ole32 secur32 shell32 userenv uuid)
# A program gets only 1 MiB of stack unless it asks, and the limits on nesting were set for Linux's 8.
target_link_options(harrier PRIVATE LINKER:--stack,8388608)

enable_language(RC)
target_sources(harrier PRIVATE packaging/windows/harrier.rc)
set_source_files_properties(packaging/windows/harrier.rc PROPERTIES COMPILE_DEFINITIONS
    "HARRIER_VERSION_MAJOR=${PROJECT_VERSION_MAJOR};HARRIER_VERSION_MINOR=${PROJECT_VERSION_MINOR};HARRIER_VERSION_PATCH=${PROJECT_VERSION_PATCH}")
# MinGW's <intrin.h> includes a header that Clang has deprecated.
target_compile_options(harrier_devices PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-cpp>)

add_subdirectory(tests/windows EXCLUDE_FROM_ALL)
