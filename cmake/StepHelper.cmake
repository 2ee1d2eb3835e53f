# The static program that starts steps inside a job container. The main program carries it, so that the two are always
# of one version. It is built with no sanitizer, since those cannot be linked statically.
add_executable(harrier-step executors/linux/helper/main.cpp executors/linux/helper/launcher.cpp executors/linux/process/keeper.cpp
                            executors/linux/sandbox/ownership.cpp executors/linux/process/process_scan.cpp
                            base/os/linux/tree_walk.cpp)
target_include_directories(harrier-step PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(harrier-step PRIVATE -O2 -fno-sanitize=all)
target_link_options(harrier-step PRIVATE -static -s -fno-sanitize=all -Wl,--gc-sections)
set_target_properties(harrier-step PROPERTIES UNITY_BUILD OFF)

add_library(harrier-shim MODULE executors/linux/helper/shim.cpp)
target_compile_options(harrier-shim PRIVATE -O2 -fno-sanitize=all -fno-stack-protector -fno-exceptions)
target_link_options(harrier-shim PRIVATE -nostdlib -s -fno-sanitize=all)
set_target_properties(harrier-shim PROPERTIES PREFIX "" UNITY_BUILD OFF)

# ccache does not look into what the assembler includes, but it never caches a file that has `.incbin` either.
set_source_files_properties(executors/linux/helper/helper_image.cpp PROPERTIES OBJECT_DEPENDS "harrier-step;harrier-shim.so"
                            SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
add_dependencies(harrier_executors harrier-step harrier-shim)
