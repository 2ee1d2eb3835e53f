#include "hub/store/cache_store.hpp"

#include <algorithm>
#include <map>

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"
#include "hub/store/storage.hpp"

namespace harrier::hub {
namespace {

std::string name_for(std::string_view first, std::string_view second) {
  return hex_encode(sha256(fmt::format("{}\n{}", first, second))).substr(0, 32);
}

fs::path with_extension(fs::path file, std::string_view extension) {
  return file.replace_extension(extension);
}

std::vector<CacheEntry> entries_in(const fs::path& folder) {
  std::vector<CacheEntry> entries;
  std::error_code no_entries;
  for (const fs::path& file : fs::directory_iterator(folder, no_entries)) {
    if (file.extension() != ".json" || !is_file(with_extension(file, ".bin"))) continue;
    try {
      const Json record = read_record(file);
      entries.push_back({.name = {.scope = json_string(record, "scope"), .key = json_string(record, "key")},
                         .created = json_integer(record, "created"),
                         .file = with_extension(file, ".bin")});
    } catch (const Error& failure) {
      log_warning("skipping a cache entry: {}", failure.what());
    }
  }
  return entries;
}

}  // namespace

fs::path CacheStore::folder_of(const std::string& repository, const std::string& version) const {
  return folder_ / name_for(to_lower(repository), version);
}

fs::path CacheStore::content_file(const CacheKey& name) const {
  return folder_of(name.repository, name.version) / (name_for(name.scope, name.key) + ".bin");
}

bool CacheStore::contains(const CacheKey& name) const {
  const fs::path file = content_file(name);
  return is_file(file) && is_file(with_extension(file, ".json"));
}

std::optional<CacheEntry> CacheStore::find(const std::string& repository, const std::vector<std::string>& scopes,
                                           const std::string& version, const std::vector<std::string>& keys) const {
  const std::vector<CacheEntry> entries = entries_in(folder_of(repository, version));
  for (const std::string& scope : scopes) {
    for (const std::string& key : keys) {
      const auto merit = [&](const CacheEntry& entry) { return std::pair(entry.name.key == key, entry.created); };
      const CacheEntry* best = nullptr;
      for (const CacheEntry& entry : entries) {
        if (entry.name.scope != scope || !entry.name.key.starts_with(key)) continue;
        if (best == nullptr || merit(entry) > merit(*best)) best = &entry;
      }
      if (best == nullptr) continue;
      std::error_code evicted_meanwhile;
      fs::last_write_time(best->file, fs::file_time_type::clock::now(), evicted_meanwhile);
      return *best;
    }
  }
  return std::nullopt;
}

bool CacheStore::save(const CacheKey& name, const fs::path& content) const {
  if (contains(name)) return false;
  const fs::path file = content_file(name);
  make_directories(folder_, 0700);
  make_directories(file.parent_path());
  fs::rename(content, file);
  fs::last_write_time(file, fs::file_time_type::clock::now());
  const auto now = std::chrono::duration_cast<std::chrono::microseconds>(WallClock::now().time_since_epoch());
  write_record(with_extension(file, ".json"), {{"repository", name.repository},
                                               {"scope", name.scope},
                                               {"key", name.key},
                                               {"cache_version", name.version},
                                               {"created", now.count()}});
  evict(file);
  return true;
}

void CacheStore::evict(const fs::path& spared) const {
  std::multimap<fs::file_time_type, std::pair<fs::path, std::uint64_t>> by_last_use;
  std::uint64_t total = 0;
  std::error_code gone;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder_)) {
    if (entry.path().extension() != ".bin") continue;
    const std::uint64_t size = entry.file_size(gone);
    if (gone) continue;
    total += size;
    if (entry.path() != spared) by_last_use.emplace(entry.last_write_time(gone), std::pair(entry.path(), size));
  }
  for (const auto& [last_use, entry] : by_last_use) {
    if (total <= capacity_) break;
    fs::remove(with_extension(entry.first, ".json"), gone);
    fs::remove(entry.first, gone);
    total -= entry.second;
  }
}

}  // namespace harrier::hub
