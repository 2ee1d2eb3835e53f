#pragma once

#include <curl/curl.h>

#include <memory>

#include "base/async/async.hpp"

namespace harrier {

/// Drives libcurl's transfers from the event loop.
class CurlMulti {
 public:
  explicit CurlMulti(const Loop& loop);
  CurlMulti(const CurlMulti&) = delete;
  ~CurlMulti();

  /// Ends when the transfer does. However it ends, call remove() before the handle is freed.
  Task<CURLcode> perform(CURL* easy);
  void remove(CURL* easy);

 private:
  class Driver;
  std::shared_ptr<Driver> driver_;
};

}  // namespace harrier
