#pragma once

#include <optional>

#include "base/crypto/crypto.hpp"
#include "worker/warm/warm_draft.hpp"

// A copy of a cache entry is its bytes, and then a SHA-256 for each piece of them.
namespace harrier::worker {

inline constexpr std::size_t cache_piece_size = 4 << 20;

/// One blob, as the server describes it.
struct CacheBlob {
  /// Names the copy. Keys are no part of it, since two branches can save different bytes under one key.
  std::string copy_name() const;

  std::string url;
  std::string etag;
  std::uint64_t size = 0;
};

/// Nothing if the copy is damaged there. `size` is the entry's.
std::optional<std::string> read_copied_piece(const Fd& copy, std::uint64_t size, std::uint64_t index);

/// What can fail throws Error.
class CacheCopyWriter {
 public:
  CacheCopyWriter(link::WarmStore* store, std::uint64_t size) : draft_(store, size) {}

  /// Any thread may call this one.
  void add(std::string_view bytes);
  void keep(const CacheBlob& blob);

 private:
  WarmDraft draft_;
  std::uint64_t written_ = 0;
  std::optional<Sha256> piece_;
  std::string digests_;
};

}  // namespace harrier::worker
