#pragma once

#include "link/supervisor.hpp"

namespace harrier::supervisor {

class StoredArchives final : public link::ActionArchives {
 public:
  /// `operators_folder` is ACTIONS_RUNNER_ACTION_ARCHIVE_CACHE, or empty.
  StoredArchives(fs::path folder, fs::path operators_folder)
      : folder_(std::move(folder)), operators_folder_(std::move(operators_folder)) {}
  StoredArchives(const StoredArchives&) = delete;
  ~StoredArchives() override { drop_drafts(); }

  Fd open(Store store, const std::string& name) override;
  std::pair<std::size_t, Fd> start_draft() override;
  void keep_draft(std::size_t number, const std::string& name) override;
  void drop_drafts();

 private:
  fs::path folder_;
  fs::path operators_folder_;
  std::vector<Draft> drafts_;
};

}  // namespace harrier::supervisor
