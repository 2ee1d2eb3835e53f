#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/net/http.hpp"
#include "base/os/async_fd.hpp"
#include "container/engine/http_parser.hpp"

// HTTP/1.1 on the engine's Unix socket, one connection to a request: attach and exec take their connection over.
namespace harrier::container {

/// The engine cannot be reached or used at all.
class EngineDown : public Error {
 public:
  using Error::Error;
};

/// Throws EngineDown.
Fd connect_to_engine(const fs::path& socket);

struct EngineRequest {
  std::string method = "GET";
  /// With its query.
  std::string path;
  HttpHeaders headers;
  /// JSON.
  std::string body;
  /// If set, this tar file is the body.
  int archive = -1;
};

/// Takes apart the framed stream in which the engine sends a container's two outputs.
class OutputFrames {
 public:
  using Handler = std::function<void(bool is_err, std::string_view bytes)>;
  void add(std::string_view bytes, const Handler& handle);

 private:
  std::string header_;
  std::size_t remaining_ = 0;
  bool is_err_ = false;
};

/// A reply whose body is still to be read. It has no deadlines of its own. A cancelled read loses nothing.
class EngineReply {
 public:
  /// Returns once the reply's head is there. Throws EngineDown.
  static Task<std::unique_ptr<EngineReply>> fetch(Fd connection, EngineRequest request);
  EngineReply(const Loop& loop, Fd connection);

  int status() const { return parser_.head().status; }
  /// Empty at the end.
  Task<std::string> read_piece();
  Task<std::string> read_rest();
  /// The next line that is not blank; empty at the end.
  Task<std::string> read_line();

  /// For a body that is a container's output, which may be read in several goes.
  OutputFrames frames;

 private:
  Task<> send(EngineRequest request);
  Task<> read_head();
  Task<bool> fill();
  /// Gives the parser what has arrived; false if it needs more.
  bool parse(std::string* body);

  AsyncFd connection_;
  std::string buffer_;
  std::string lines_;
  ReplyParser parser_;
  bool ended_ = false;
};

}  // namespace harrier::container
