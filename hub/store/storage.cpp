#include "hub/store/storage.hpp"

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"

namespace harrier::hub {
namespace {

constexpr int record_version = 1;

bool is_older_than(const fs::path& path, std::chrono::seconds age) {
  std::error_code error;
  const auto written = fs::last_write_time(path, error);
  return !error && written < fs::file_time_type::clock::now() - age;
}

}  // namespace

Json read_record(const fs::path& file) {
  const std::optional<std::string> text = read_file_if_present(file);
  if (!text) return nullptr;
  const Json record = try_parse_json(*text).value_or(nullptr);
  const std::int64_t version = json_integer(record, "version");
  if (version < 1) throw Error("{} is damaged; restore it or remove it", file.string());
  if (version > record_version) throw Error("{} was written by a newer Harrier; upgrade this one", file.string());
  return record;
}

void write_record(const fs::path& file, Json record, Durability durability) {
  record["version"] = record_version;
  write_file_atomically(file, dump_json(record, 2) + '\n', 0600, durability);
}

Task<Fd> lock_file(fs::path file) {
  // A lock cannot be awaited, and a thread that blocked on it could not be cancelled.
  for (Duration pause(1);; pause = std::min(2 * pause, Duration(200))) {
    if (Fd lock = try_lock_file(file)) co_return lock;
    co_await sleep_for(pause);
  }
}

TemporaryPath& TemporaryPath::operator=(TemporaryPath&& other) noexcept {
  std::swap(path_, other.path_);
  return *this;
}

TemporaryPath::~TemporaryPath() {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
}

Storage::Storage(const fs::path& folder) : folder_(fs::absolute(folder)), scratch_(folder_ / "tmp" / make_uuid()) {
  make_directories(folder_);
  for (const char* name : {"tmp", "runs"}) make_directories(folder_ / name, 0700);
  make_directories(scratch_.path(), 0700);
  scratch_lock_ = try_lock_file(scratch_.path() / "lock");
}

TemporaryPath Storage::temporary() const {
  return TemporaryPath(scratch_.path() / hex_encode(random_bytes(8)));
}

Task<RunNumbers> Storage::new_run(std::string workflow) const {
  Task<Fd> locking = lock_file(folder_ / "counters.lock");
  const Fd lock = co_await std::move(locking);
  Json counters = read_record(folder_ / "counters.json");
  RunNumbers numbers{.id = json_integer(counters, "run_id") + 1,
                     .number = json_integer(json_object(counters, "run_numbers"), workflow) + 1};
  while (is_folder(run_folder(numbers.id))) ++numbers.id;
  make_directories(run_folder(numbers.id));
  counters["run_id"] = numbers.id;
  counters["run_numbers"][workflow] = numbers.number;
  write_record(folder_ / "counters.json", std::move(counters));
  co_return numbers;
}

void Storage::prune(const std::stop_token& stop) const {
  try {
    for (const fs::path& scratch : fs::directory_iterator(folder_ / "tmp")) {
      // A young one may not have been locked yet.
      if (stop.stop_requested() || !is_older_than(scratch, std::chrono::minutes(1))) continue;
      if (const Fd lock = try_lock_file(scratch / "lock")) remove_tree(scratch);
    }
    for (const fs::path& run : fs::directory_iterator(folder_ / "runs")) {
      if (stop.stop_requested()) return;
      if (is_older_than(run, std::chrono::days(retention_days))) remove_tree(run);
    }
  } catch (const std::exception& failure) {
    log_warning("cannot tidy {}: {}", folder_.string(), failure.what());
  }
}

}  // namespace harrier::hub
