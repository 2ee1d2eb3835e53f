#include "tests/support/harness.hpp"

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/os/host.hpp"

namespace harrier::testing {
namespace {

Task<int> as_root_task(Task<> task) {
  co_await std::move(task);
  co_return 0;
}

}  // namespace

void run_task(Task<> task) {
  prepare_process({});
  run_loop(as_root_task(std::move(task)));
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

ScratchFolder::ScratchFolder() : path_(fs::canonical(fs::temp_directory_path()) / ("harrier-test-" + make_uuid())) {
  make_directories(path_);
}

ScratchFolder::~ScratchFolder() {
  remove_tree(path_);
}

fs::path ScratchFolder::write(const fs::path& name, std::string_view content) const {
  fs::path file = path_ / name;
  make_directories(file.parent_path());
  write_file(file, content);
  return file;
}

}  // namespace harrier::testing
