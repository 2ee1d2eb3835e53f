#include "worker/warm/cache_copy.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/net/url.hpp"
#include "base/text/encoding.hpp"

namespace harrier::worker {
namespace {

constexpr std::size_t digest_size = 32;
/// These differ each time that Azure signs the same URL.
constexpr std::array signature_fields{"sig", "se",  "st",  "sp",  "spr", "sr",    "sv",    "si",
                                      "sip", "ske", "sks", "skt", "skv", "skoid", "sktid", "scid"};

}  // namespace

std::string CacheBlob::copy_name() const {
  const Url parsed = Url::parse(url).value_or(Url{.path = url});
  IgnoreCaseMap<std::string> query = decode_query(parsed.query);
  for (const char* field : signature_fields) query.erase(field);
  const std::string place = with_query(parsed.origin() + parsed.path, {query.begin(), query.end()});
  return hex_encode(sha256(fmt::format("{}\n{}\n{}", place, etag, size))) + ".v1";
}

std::optional<std::string> read_copied_piece(const Fd& copy, std::uint64_t size, std::uint64_t index) {
  const std::uint64_t begin = index * cache_piece_size;
  try {
    std::string piece = read_at(copy.get(), begin, std::min<std::uint64_t>(cache_piece_size, size - begin));
    if (sha256(piece) == read_at(copy.get(), size + index * digest_size, digest_size)) return piece;
  } catch (const Error& error) {
    log_debug("{}", error.what());
  }
  return std::nullopt;
}

void CacheCopyWriter::add(std::string_view bytes) {
  write_all(draft_.file(), bytes);
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, cache_piece_size - written_ % cache_piece_size);
    if (!piece_) piece_.emplace();
    piece_->update(part);
    written_ += part.size();
    bytes.remove_prefix(part.size());
    if (written_ % cache_piece_size != 0) continue;
    digests_ += piece_->finish();
    piece_.reset();
  }
}

void CacheCopyWriter::keep(const CacheBlob& blob) {
  if (written_ != blob.size) throw Error("the copy has {} bytes, and the entry {}", written_, blob.size);
  if (piece_) digests_ += piece_->finish();
  write_all(draft_.file(), digests_);
  draft_.keep(blob.copy_name());
}

}  // namespace harrier::worker
