#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/os/files.hpp"

namespace harrier::hub {

struct CacheKey {
  std::string repository;
  /// The ref of the run that saved it.
  std::string scope;
  /// The client's hash of its paths and compression.
  std::string version;
  std::string key;

  bool operator==(const CacheKey&) const = default;
};

struct CacheEntry {
  CacheKey name;
  /// In microseconds since 1970.
  std::int64_t created = 0;
  fs::path file;
};

/// The entries of actions/cache, on disk. Several processes may share the folder.
class CacheStore {
 public:
  /// Past `capacity` bytes, the entries that were used longest ago are removed.
  CacheStore(fs::path folder, std::uint64_t capacity) : folder_(std::move(folder)), capacity_(capacity) {}

  bool contains(const CacheKey& name) const;
  /// In each scope in turn, for each key in turn: the entry of that key, else the newest that starts with it.
  std::optional<CacheEntry> find(const std::string& repository, const std::vector<std::string>& scopes,
                                 const std::string& version, const std::vector<std::string>& keys) const;
  /// Moves `content` into the store. False if the entry exists: entries never change.
  bool save(const CacheKey& name, const fs::path& content) const;

 private:
  fs::path folder_of(const std::string& repository, const std::string& version) const;
  fs::path content_file(const CacheKey& name) const;
  void evict(const fs::path& spared) const;

  fs::path folder_;
  std::uint64_t capacity_;
};

}  // namespace harrier::hub
