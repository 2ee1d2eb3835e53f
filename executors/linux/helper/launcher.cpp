#include "executors/linux/helper/launcher.hpp"

#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace harrier::executors {

int launch(char** arguments) {
  std::string self(PATH_MAX, '\0');
  const ssize_t length = ::readlink("/proc/self/exe", self.data(), self.size());
  if (length <= 0) {
    std::perror("cannot read /proc/self/exe");
    return 127;
  }
  self.resize(length);
  const std::size_t last_slash = self.rfind('/');
  const std::string name = self.substr(last_slash + 1);
  const std::string folder = self.substr(0, self.rfind('/', last_slash - 1)) + "/libexec/" + name;

  // The loader splits its lists at spaces and colons, which a path may have. It puts the program's folder for $ORIGIN.
  std::string libraries = "$ORIGIN/../lib:$ORIGIN/../system";
  if (const char* more = std::getenv("LD_LIBRARY_PATH"); more != nullptr && *more != '\0')
    libraries.append(":").append(more);
  const std::string loader = folder + "/ld.so";
  const std::string program = folder + "/bin/" + name;
  std::vector<const char*> words{arguments[0],         "--library-path", libraries.c_str(), "--preload",
                                 "$ORIGIN/../shim.so", "--argv0",        arguments[0],      program.c_str()};
  for (++arguments; *arguments != nullptr; ++arguments) words.push_back(*arguments);
  words.push_back(nullptr);
  ::execv(loader.c_str(), const_cast<char* const*>(words.data()));
  std::perror(loader.c_str());
  return 127;
}

}  // namespace harrier::executors
