#include "base/archive.hpp"

#include <fmt/core.h>

#include <numeric>

#include "base/error.hpp"
#include "tests/support/harness.hpp"

namespace harrier {
namespace {

using ::testing::HasSubstr;

enum Type : char { file = '0', hard_link = '1', link = '2', device = '3', folder = '5' };

/// Written by hand, since no tar program makes the bad ones.
std::string entry(std::string_view name, Type type, std::string_view text = {}, std::string_view mode = "0000644") {
  constexpr std::size_t block = 512;
  std::string header(block, '\0');
  const auto put = [&](std::size_t at, std::string_view field) { header.replace(at, field.size(), field); };
  put(0, name);
  put(100, mode);
  put(124, fmt::format("{:011o}", type == file ? text.size() : 0));
  put(148, "        ");
  header[156] = type;
  if (type != file) put(157, text);
  put(257, std::string_view("ustar\00000", 8));
  put(148, fmt::format("{:06o}", std::accumulate(header.begin(), header.end(), 0,
                                                 [](int sum, unsigned char c) { return sum + c; })) +
               '\0');
  if (type == file) header += text;
  header.resize((header.size() + block - 1) / block * block);
  return header;
}

void unpack(const std::string& entries, const fs::path& destination) {
  unpack_archive(open_memory_file(entries + std::string(1024, '\0')).get(), destination, {});
}

TEST(Archive, DropsTheTopFolderAndKeepsLinksAndPlainModes) {
  const testing::ScratchFolder scratch;
  unpack(entry("top/", folder) + entry("top/bin/é", file, "text", "0004777") + entry("top/soft", link, "bin/é") +
             entry("./top/hard", hard_link, "top/bin/é", "0000755"),
         scratch.path() / "out");
  EXPECT_EQ(read_file(scratch.path() / "out/soft"), "text");
  EXPECT_EQ(read_file(scratch.path() / "out/hard"), "text");
  EXPECT_EQ(fs::status(scratch.path() / "out/bin/é").permissions(), static_cast<fs::perms>(0755));
}

TEST(Archive, UnpacksAZipAndRefusesOneThatIsCutShort) {
  const testing::ScratchFolder scratch;
  const std::string zip = zip_one_file("top/dist/index.js", "text");
  unpack_archive(open_memory_file(zip).get(), scratch.path() / "whole", {});
  EXPECT_EQ(read_file(scratch.path() / "whole/dist/index.js"), "text");
  EXPECT_THROW(unpack_archive(open_memory_file(zip.substr(0, zip.size() / 3)).get(), scratch.path() / "cut", {}),
               Error);
}

TEST(Archive, ReplacesLinksThatStayInside) {
  const testing::ScratchFolder scratch;
  const fs::path out = scratch.path() / "out";
  scratch.write("outside", "");
  unpack(entry("top/shared/run", file, "text") + entry("top/shared/again", link, "run") +
             entry("top/shared/back", link, "../action") + entry("top/action/lib", link, "../shared") +
             entry("top/self", link, ".") + entry("top/broken", link, "none") + entry("top/far", link, "../outside"),
         out);
  replace_links(out);
  for (const char* name : {"shared/again", "action/lib", "action/lib/again"}) EXPECT_FALSE(fs::is_symlink(out / name));
  for (const char* name : {"self", "broken", "far"}) EXPECT_TRUE(fs::is_symlink(out / name));
  EXPECT_EQ(read_file(out / "action/lib/again"), "text");
  EXPECT_EQ(list_folder(out).size(), 5U);
}

TEST(Archive, RefusesWhatWouldLeaveItsFolder) {
  const testing::ScratchFolder scratch;
  const std::string outside = scratch.write("outside", "kept");
  const std::vector<std::pair<std::string, std::string>> cases{
      {entry("top/../../outside", file, "x"), "would leave its folder"},
      {entry(outside, file, "x"), "would leave its folder"},
      {entry("top/hard", hard_link, outside), "would leave its folder"},
      {entry("top/up", link, "..") + entry("top/up/outside", file, "x"), "top/up/outside"},
      {entry("top/up", link, "..") + entry("top/hard", hard_link, "top/up/outside"), "top/hard"},
      {entry("top", link, "..") + entry("top/outside", file, "x"), "is no folder"},
      {entry("top/null", device), "neither a file, a folder nor a link"},
      {entry("one/a", file) + entry("two/a", file), "one top folder"},
      {"", "empty"}};
  for (const auto& [entries, complaint] : cases) {
    remove_tree(scratch.path() / "out");
    EXPECT_THAT(testing::error_of([&, &bad = entries] { unpack(bad, scratch.path() / "out"); }), HasSubstr(complaint));
    EXPECT_EQ(read_file(outside), "kept");
  }
}

}  // namespace
}  // namespace harrier
