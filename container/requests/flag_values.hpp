#pragma once

#include <cstdint>
#include <string_view>

#include "base/text/json_fwd.hpp"

// The values of `docker create`'s flags, in the engine's form. Each throws an Error that says what it expected.
namespace harrier::container {

bool parse_switch(std::string_view text);
std::int64_t parse_whole_number(std::string_view text);
double parse_decimal(std::string_view text);
/// "512m", "1.5GiB": powers of 1024.
std::int64_t parse_bytes(std::string_view text);
/// "1m30s", "500ms".
std::int64_t parse_nanoseconds(std::string_view text);

Json parse_gpus(std::string_view text);
Json parse_device(std::string_view text);
Json parse_ulimit(std::string_view text);
Json parse_mount(std::string_view text);

/// `--publish`, or with `publish` off `--expose`.
void add_ports(std::string_view text, bool publish, Json& request);
void add_volume(std::string_view text, Json& request);

}  // namespace harrier::container
