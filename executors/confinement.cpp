#include "executors/confinement.hpp"

#include "base/text/json_records.hpp"

namespace harrier::executors {

HARRIER_JSON_RECORD(Confinement, private_tmp, shared_paths, memory, cpus, processes, records_folder)

std::string Confinement::encode() const {
  return dump_json(*this);
}

Confinement Confinement::decode(std::string_view text) {
  return parse_json(text, "the job's limits").get<Confinement>();
}

}  // namespace harrier::executors
