# What the tests under Wine need beside the program.
add_library(fake_nvml MODULE ../fake_nvml/fake_nvml.cpp)
set_target_properties(fake_nvml PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# The program with a stand-in for one file of harrier_base, which must therefore be an object of its own.
add_executable(harrier-own-logon ${PROJECT_SOURCE_DIR}/cli/main.cpp own_logon.cpp)
target_link_libraries(harrier-own-logon PRIVATE harrier_cli)
target_link_options(harrier-own-logon PRIVATE $<TARGET_PROPERTY:harrier,LINK_OPTIONS>)
set_target_properties(harrier-own-logon PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set_source_files_properties(${PROJECT_SOURCE_DIR}/base/os/windows/logon.cpp DIRECTORY ${PROJECT_SOURCE_DIR}
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
