#pragma once

#include "base/text/json.hpp"
#include "base/time.hpp"

// For records that travel between Harrier's own processes. A member that is missing keeps its default, so one may be
// added without a new version.
#define HARRIER_JSON_RECORD(...) NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(__VA_ARGS__)

template <>
struct nlohmann::adl_serializer<harrier::Duration> {
  static void to_json(json& out, harrier::Duration time) { out = time.count(); }
  static void from_json(const json& in, harrier::Duration& time) { time = harrier::Duration(in.get<std::int64_t>()); }
};
