#pragma once

#include <map>

#include "link/warm_start.hpp"

namespace harrier::supervisor {

class WarmFiles final : public link::WarmStore {
 public:
  WarmFiles(link::WarmFolder folder, std::uint64_t min_free) : folder_(std::move(folder)), min_free_(min_free) {}
  WarmFiles(const WarmFiles&) = delete;
  ~WarmFiles() override;

  Fd open(const std::string& name) override;
  void remove(const std::string& name) override;
  std::pair<std::size_t, Fd> start_draft(std::uint64_t size) override;
  void end_draft(std::size_t number, const std::string& name) override;

 private:
  fs::path path_of(const std::string& name) const;

  link::WarmFolder folder_;
  std::uint64_t min_free_;
  std::map<std::size_t, Draft> drafts_;
  std::size_t drafts_started_ = 0;
};

}  // namespace harrier::supervisor
