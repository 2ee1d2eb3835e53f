#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "hub/api/router.hpp"
#include "hub/store/identity.hpp"
#include "hub/store/storage.hpp"

namespace harrier::hub {

/// A file that a client fills through a signed URL. The URL works while this exists.
struct Blob {
  enum class Type { absent, block, append };

  fs::path file;
  std::uint64_t limit = 0;
  /// Runners start each block of a log with a BOM, which is not stored.
  bool is_log = false;
  /// Called after each change to the file.
  std::function<void(const Blob&)> on_change;
  /// For the service that made the blob to remember.
  std::string content_type;
  /// Set if the file ends with the blob.
  std::optional<TemporaryPath> owned_file;

  std::string id;
  Type type = Type::absent;
  bool sealed = false;
  /// As the client counts, and as the file is.
  std::uint64_t length = 0;
  std::uint64_t file_size = 0;
  /// Open while blocks can be appended.
  Fd output;
  /// Blocks that wait for a block list, by id.
  std::map<std::string, TemporaryPath> staged;
  std::uint64_t staged_length = 0;
  /// The last block list, which a client may send again.
  std::vector<std::string> committed;
};

/// Streams the call's body into `file` from `offset` on, and gives its length. Refuses more than `limit` bytes.
Task<std::uint64_t> receive_body(Exchange* exchange, int file, std::uint64_t offset, std::uint64_t limit);

/// As much of Azure's blob storage as runners and the stock actions use.
class Blobs {
 public:
  Blobs(const Storage& storage, const Identity& identity) : storage_(storage), identity_(identity) {}

  void add_routes(Router& router);

  std::shared_ptr<Blob> create(Blob blob);
  /// One in the scratch folder, to be moved to its place when it is whole.
  std::shared_ptr<Blob> create_temporary(std::uint64_t limit);
  std::string upload_url(const std::string& origin, const Blob& blob) const;
  /// `file` lies in the hub's folder. A client saves it as `name`.
  std::string download_url(const std::string& origin, const fs::path& file, const std::string& name,
                           const std::string& content_type) const;

 private:
  std::string signed_query(std::string_view permission, std::string_view subject) const;
  void check_signature(const Call& call, std::string_view permission, std::string_view subject) const;

  Task<> put(Call* call);
  Task<> get(Call* call);

  const Storage& storage_;
  const Identity& identity_;
  /// Shared with the blobs, which leave it as they end.
  std::shared_ptr<std::map<std::string, std::weak_ptr<Blob>>> blobs_ =
      std::make_shared<std::map<std::string, std::weak_ptr<Blob>>>();
};

}  // namespace harrier::hub
