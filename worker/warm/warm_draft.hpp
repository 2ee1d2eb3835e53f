#pragma once

#include <tuple>

#include "base/log.hpp"
#include "link/warm_start.hpp"

namespace harrier::worker {

/// A file of a warm store that is removed again unless it is kept. What can fail throws Error.
class WarmDraft {
 public:
  /// For about `size` bytes. `store` must outlive it.
  WarmDraft(link::WarmStore* store, std::uint64_t size) : store_(store) {
    std::tie(number_, file_) = store->start_draft(size);
  }
  WarmDraft(const WarmDraft&) = delete;

  ~WarmDraft() {
    try {
      if (store_ != nullptr) store_->end_draft(number_, "");
    } catch (const std::exception& error) {
      log_debug("{}", error.what());
    }
  }

  int file() const { return file_.get(); }

  void keep(const std::string& name) {
    store_->end_draft(number_, name);
    store_ = nullptr;
  }

 private:
  link::WarmStore* store_;
  std::size_t number_ = 0;
  Fd file_;
};

}  // namespace harrier::worker
