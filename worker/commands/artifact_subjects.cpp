#include "worker/commands/artifact_subjects.hpp"

#include "base/crypto/crypto.hpp"
#include "base/text/encoding.hpp"
#include "base/text/regex.hpp"
#include "base/text/text.hpp"
#include "base/text/unicode.hpp"
#include "worker/commands/long_work.hpp"
#include "workflow/value.hpp"

namespace harrier::worker {

ArtifactSubjects::Subject ArtifactSubjects::parse(std::string_view line, const fs::path& workspace,
                                                  const container::PathMap* mounts) {
  if (contains(line, "=")) throw Error("entries containing '=' are reserved and not permitted");
  const bool says_file = istarts_with(line, "file://");
  const bool says_image = istarts_with(line, "oci://");
  if (says_file || says_image) {
    line.remove_prefix(line.find("://") + 3);
  } else if (Regex("^[A-Za-z][A-Za-z0-9+.-]*://").search(line)) {
    throw Error("unsupported URI scheme");
  }
  const auto image =
      Regex("^(.+)@(sha256:[0-9a-fA-F]{64}|sha384:[0-9a-fA-F]{96}|sha512:[0-9a-fA-F]{128})$").search(line);
  if (image && !says_file) return {std::string((*image)[1]), to_lower((*image)[2]), "oci"};
  if (says_image) throw Error("oci:// entries must include an @sha{256,384,512}:<hex> digest");
  if (line.empty()) throw Error("file:// entries must include a path");
  fs::path file = line.starts_with('/') ? fs::path(line) : (workspace / line).lexically_normal();
  if (mounts != nullptr && line.starts_with('/')) {
    file = mounts->to_host(line);
    // The host's file of that name is not the one that the step means.
    if (file.string() == line) throw Error("'{}' is in no folder that the container shares with the host", line);
  }
  if (!is_file(file))
    throw Error("'{}' is no file (relative paths start at the workspace, {})", line, workspace.string());
  LongWork work;
  const std::string digest = sha256_of_file(open_for_reading(file).get(), [&work] { work.pause(); });
  return {file.filename().string(), "sha256:" + hex_encode(digest), "file"};
}

std::size_t ArtifactSubjects::declare(std::string_view lines, const fs::path& workspace,
                                      const container::PathMap* mounts) {
  const std::string text = replace_all(replace_all(repair_utf8(strip_bom(lines)), "\r\n", "\n"), "\r", "\n");
  const std::size_t before = subjects_.size();
  std::size_t number = 0;
  try {
    // As on the official runner, a malformed line voids the whole file, and a conflict only the lines from there on.
    std::vector<std::pair<std::size_t, Subject>> parsed;
    for (const std::string_view line : split(text, '\n')) {
      ++number;
      if (!trim(line).empty() && !trim(line).starts_with('#'))
        parsed.emplace_back(number, parse(trim(line), workspace, mounts));
    }
    for (const auto& [line_number, subject] : parsed) {
      number = line_number;
      if (subjects_.size() == max_subjects && !subjects_.contains(subject.name))
        throw Error("a job may declare at most {} subjects", max_subjects);
      if (subjects_.try_emplace(subject.name, subject).first->second.digest != subject.digest)
        throw Error("'{}' was declared before with another digest", subject.name);
    }
  } catch (const Error& error) {
    throw Error("Invalid $GITHUB_ARTIFACTS entry on line {}: {}", number, error.what());
  }
  return subjects_.size() - before;
}

std::string ArtifactSubjects::to_json() const {
  workflow::Array list;
  for (const auto& [name, subject] : subjects_) {
    list.emplace_back(workflow::Object{{"name", name}, {"digest", subject.digest}, {"kind", subject.kind}});
  }
  return workflow::to_json(workflow::Object{{"version", 1}, {"subjects", std::move(list)}},
                           workflow::JsonLayout::compact);
}

}  // namespace harrier::worker
