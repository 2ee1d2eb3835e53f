#pragma once

namespace harrier::executors {

/// Runs a program with a C library that it carries, so that it starts on any Linux of its architecture. A copy of the
/// helper does this when it lies at ROOT/bin/NAME, and ROOT/libexec/NAME holds:
///
///   bin/NAME    the program
///   ld.so       glibc's loader, 2.33 or later
///   lib/        the program's own libraries, and system/ those of the loader's system
///   shim.so     built from shim.cpp
///
/// All is passed as the loader's arguments and nothing in the environment, so the program's children inherit none of
/// it. Returns only if that fails.
int launch(char** arguments);

}  // namespace harrier::executors
