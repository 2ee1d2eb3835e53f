#include "worker/commands/hash_files.hpp"

#include <algorithm>

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/os/host.hpp"
#include "base/text/encoding.hpp"
#include "base/text/unicode.hpp"

namespace harrier::worker {
namespace {

/// The text of a segment that has no wildcard.
std::optional<std::string> literal_of(std::string_view segment) {
  std::string literal;
  for (std::size_t at = 0; at < segment.size(); ++at) {
    if (segment[at] == '*' || segment[at] == '?') return std::nullopt;
    const std::size_t close = segment[at] == '[' ? segment.find(']', at + 1) : std::string_view::npos;
    if (close != std::string_view::npos) {
      if (close != at + 2) return std::nullopt;
      literal += segment[at + 1];
      at = close;
    } else {
      literal += segment[segment[at] == '\\' && at + 1 < segment.size() ? ++at : at];
    }
  }
  return literal;
}

/// The official hashFiles is JavaScript, where `?` and `[...]` take one UTF-16 unit.
std::u16string comparable_name(std::string_view text) {
  const std::string valid = repair_utf8(text);
  return fs::path(platform().ignores_case ? to_upper_unicode(valid) : valid).u16string();
}

/// Whether `unit` fits the `?`, class or character that `glob` starts with, which is then removed from it.
bool take_atom(std::u16string_view& glob, char16_t unit) {
  const auto take_character = [](std::u16string_view& text) {
    if (text.size() > 1 && text[0] == '\\') text.remove_prefix(1);
    return std::exchange(text, text.substr(1))[0];
  };
  if (glob[0] == '?') {
    glob.remove_prefix(1);
    return true;
  }
  if (glob[0] == '[') {
    const bool negated = glob.starts_with(u"[!") || glob.starts_with(u"[^");
    bool fits = false;
    for (std::u16string_view rest = glob.substr(negated ? 2 : 1); !rest.empty();) {
      const char16_t low = take_character(rest);
      const bool is_range = rest.size() > 1 && rest[0] == '-' && rest[1] != ']';
      if (is_range) rest.remove_prefix(1);
      const char16_t high = is_range ? take_character(rest) : low;
      fits = fits || (low <= unit && unit <= high);
      if (!rest.starts_with(']')) continue;
      glob = rest.substr(1);
      return fits != negated;
    }
  }
  return take_character(glob) == unit;
}

bool name_matches(std::u16string_view glob, std::u16string_view name) {
  std::optional<std::u16string_view> after_star;
  std::u16string_view left_by_star;
  while (!name.empty()) {
    if (glob.starts_with('*')) {
      after_star = glob = glob.substr(1);
      left_by_star = name;
    } else if (!glob.empty() && take_atom(glob, name[0])) {
      name.remove_prefix(1);
    } else if (after_star) {
      glob = *after_star;
      name = left_by_star = left_by_star.substr(1);
    } else {
      return false;
    }
  }
  return glob.find_first_not_of('*') == std::u16string_view::npos;
}

/// One line of a pattern list. It matches what it names and everything below that.
class Pattern {
 public:
  Pattern(std::string_view text, const fs::path& workspace) {
    for (; text.starts_with('!'); text = trim(text.substr(1))) negated = !negated;
    if (text.empty()) throw Error("a pattern is empty");
    // Where a backslash separates, it escapes nothing.
    const std::string spelt = with_slashes(text);
    const fs::path top = fs::path(spelt).root_path();
    folders_only_ = spelt.ends_with('/');
    std::vector<std::string_view> segments = split(std::string_view(spelt).substr(top.string().size()), '/');
    std::erase(segments, "");
    root = top.empty() ? workspace : (workspace / top).lexically_normal();
    if (top.empty() && (segments[0] == "." || segments[0] == "~")) {
      if (segments[0] == "~") root = environment_variable(std::string(platform().home_variable).c_str());
      segments.erase(segments.begin());
    }
    for (const std::string_view segment : segments) {
      const std::optional<std::string> literal = literal_of(segment);
      if (literal == "." || literal == "..") throw Error("the pattern '{}' has '.' or '..' inside it", text);
      if (literal && globs_.empty()) {
        root /= *literal;
      } else {
        globs_.push_back(comparable_name(segment));
      }
    }
  }

  struct Fit {
    bool matches = false;
    /// Whether something below the path could match.
    bool leads_on = false;
  };

  Fit fit(const fs::path& path) const {
    auto [unmatched_root, part] = std::mismatch(
        root.begin(), root.end(), path.begin(), path.end(), [](const fs::path& left, const fs::path& right) {
          return left == right ||
                 (platform().ignores_case && comparable_name(left.string()) == comparable_name(right.string()));
        });
    if (unmatched_root != root.end()) return {.leads_on = part == path.end()};
    // Every place in the globs that the path so far can have led to.
    std::vector<bool> places(globs_.size() + 1);
    places[0] = true;
    for (;; ++part) {
      for (std::size_t i = 0; i < globs_.size(); ++i)
        places[i + 1] = places[i + 1] || (places[i] && globs_[i] == u"**");
      if (places.back()) return {.matches = part != path.end() || !folders_only_, .leads_on = true};
      if (part == path.end()) return {.leads_on = std::count(places.begin(), places.end(), true) != 0};
      const std::u16string name = comparable_name(part->string());
      std::vector<bool> next(places.size());
      for (std::size_t i = 0; i < globs_.size(); ++i) {
        if (!places[i]) continue;
        if (globs_[i] == u"**") next[i] = true;
        if (globs_[i] != u"**" && name_matches(globs_[i], name)) next[i + 1] = true;
      }
      places = std::move(next);
    }
  }

  bool negated = false;
  /// The part before the first wildcard.
  fs::path root;

 private:
  std::vector<std::u16string> globs_;
  bool folders_only_ = false;
};

class Search {
 public:
  Search(const fs::path& workspace, std::vector<std::string> arguments, LongWork* work)
      : workspace_(workspace), work_(*work) {
    if (!arguments.empty() && arguments[0].starts_with("--")) {
      if (!iequals(arguments[0], "--follow-symbolic-links")) {
        throw Error("the option {} is unknown; the only one is --follow-symbolic-links", arguments[0]);
      }
      follow_links_ = true;
      arguments.erase(arguments.begin());
    }
    for (const std::string& line : split_list(join(arguments, "\n"), "\r\n")) {
      if (!line.starts_with('#')) patterns_.emplace_back(line, workspace);
    }
  }

  std::vector<fs::path> run() {
    std::vector<fs::path> searched;
    for (const Pattern& pattern : patterns_) {
      const auto covers = [&](const Pattern& other) {
        return !other.negated && other.root != pattern.root && is_within(pattern.root, other.root);
      };
      if (pattern.negated || std::any_of(patterns_.begin(), patterns_.end(), covers) ||
          std::count(searched.begin(), searched.end(), pattern.root) != 0) {
        continue;
      }
      searched.push_back(pattern.root);
      visit(pattern.root);
    }
    return std::move(files_);
  }

 private:
  void visit(const fs::path& path) {
    work_.pause();
    bool matches = false;
    bool leads_on = false;
    for (const Pattern& pattern : patterns_) {
      const Pattern::Fit fit = pattern.fit(path);
      if (fit.matches) matches = !pattern.negated;
      leads_on = leads_on || (fit.leads_on && !pattern.negated);
    }
    const bool inside = is_within(path, workspace_);
    if ((!matches && !leads_on) || (!inside && !is_within(workspace_, path))) return;
    if (is_folder(path) && (follow_links_ || !is_link(path))) {
      if (leads_on) descend(path);
    } else if (matches && inside && is_file(path)) {
      files_.push_back(path);
    } else if (std::error_code missing;
               matches && inside && !follow_links_ && is_link(path) && !fs::exists(path, missing)) {
      throw Error("{} is a broken link", path.string());
    }
  }

  void descend(const fs::path& folder) {
    const fs::path real = follow_links_ ? real_path(folder) : folder;
    if (follow_links_ && std::count(chain_.begin(), chain_.end(), real) != 0) return;
    std::vector<std::string> names;
    std::error_code error;
    for (const fs::path& entry : list_folder(folder, error)) names.push_back(entry.filename().string());
    if (error) throw Error("cannot read {}: {}", folder.string(), error.message());
    // Node sorts them on Linux, and on Windows has them in the disk's order.
    platform().ignores_case ? std::ranges::sort(names, {}, comparable_name) : std::ranges::sort(names);
    chain_.push_back(real);
    for (const std::string& name : names) visit(folder / name);
    chain_.pop_back();
  }

  fs::path workspace_;
  LongWork& work_;
  bool follow_links_ = false;
  std::vector<Pattern> patterns_;
  std::vector<fs::path> chain_;
  std::vector<fs::path> files_;
};

}  // namespace

std::vector<fs::path> files_to_hash(const fs::path& workspace, std::vector<std::string> arguments) {
  LongWork work;
  return Search(workspace, std::move(arguments), &work).run();
}

std::string hash_files(const fs::path& workspace, const std::vector<std::string>& arguments, LongWork work) {
  try {
    const std::vector<fs::path> files = Search(workspace, arguments, &work).run();
    Sha256 digest;
    for (const fs::path& file : files) {
      work.pause();
      digest.update(sha256_of_file(open_for_reading(file).get(), [&work] { work.pause(); }));
    }
    return files.empty() ? std::string() : hex_encode(digest.finish());
  } catch (const Error& error) {
    throw Error("hashFiles('{}') failed: {}", join(arguments, ", "), error.what());
  }
}

}  // namespace harrier::worker
