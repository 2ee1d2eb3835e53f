#pragma once

namespace harrier::devices {

/// The whole of `harrier probe`: answers the question on standard input, and exits. devices/health/probe.hpp is the
/// other end.
[[noreturn]] void run_probe_process();

}  // namespace harrier::devices
