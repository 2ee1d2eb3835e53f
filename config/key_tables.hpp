#pragma once

#include <fmt/format.h>

#include "config/config.hpp"
#include "config/keys.hpp"

// What the files that describe the keys share.
namespace harrier::config {

// Defaults are printed from the settings that the reader starts with, in the form that the file takes.

inline std::string shown_text(std::string_view text) {
  return fmt::format("`\"{}\"`", text);
}

inline std::string shown_switch(bool is_on) {
  return fmt::format("`{}`", is_on);
}

inline std::string shown_size(std::uint64_t bytes) {
  if (bytes == 0) return "none";
  std::string_view units = "BKMGT";
  for (; bytes % 1024 == 0 && units.size() > 1; bytes /= 1024) units.remove_prefix(1);
  return shown_text(fmt::format("{}{}", bytes, units.front()));
}

inline std::string shown_time(Duration time) {
  for (const auto& [unit, length] : {std::pair("h", 3'600'000), {"m", 60'000}, {"s", 1000}}) {
    if (time.count() % length == 0) return shown_text(fmt::format("{}{}", time.count() / length, unit));
  }
  return shown_text(fmt::format("{}ms", time.count()));
}

inline std::string shown_count(double count) {
  return count == 0 ? "none" : fmt::format("`{}`", count);
}

inline std::string whole_number(int least, int most) {
  return fmt::format("whole number from {} to {}", least, most);
}

inline Key devices_key(std::string meaning) {
  return {"devices", whole_number(0, max_devices_in_lease) + ", or `\"all\"`", shown_count(devices::Request().count),
          std::move(meaning)};
}

inline Key failures_key(std::string fallback, std::string meaning) {
  return {"withdraw_after_failures", whole_number(0, max_failures_in_a_row), std::move(fallback), std::move(meaning)};
}

Table pool_table();
Table select_table();
Table allow_table();
Table mount_table();
Table cache_table();
Table warm_table();
Table slurm_table();

}  // namespace harrier::config
