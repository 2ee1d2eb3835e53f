#include "worker/warm/git_mirror.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/os/descriptors.hpp"
#include "base/os/process.hpp"
#include "base/text/json.hpp"
#include "worker/warm/warm_draft.hpp"

namespace harrier::worker {
namespace {

constexpr int mirror_version = 1;
constexpr std::size_t most_packs = 16;
/// Of a mirror without history: the latest commits, as of so many branches.
constexpr std::size_t most_tips = 16;
constexpr int checkout_workers = 4;
constexpr int first_pack_descriptor = 3;
/// Without a ref, git would not tell the server what it has.
constexpr std::string_view seed_ref = "refs/harrier-seed";
/// And without this one it would warn of a commit that is left behind.
constexpr std::string_view empty_ref = "refs/harrier-empty";
constexpr std::string_view empty_commit =
    "tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904\n"
    "author Harrier <> 0 +0000\ncommitter Harrier <> 0 +0000\n\nAn empty workspace\n";
constexpr std::array pack_extensions{".pack", ".idx"};

/// Jobs that fetch at once each write one, and the last stands. Any is whole, since it names its own packs.
struct MirrorIndex {
  /// Without their extensions.
  std::vector<std::string> packs;
  std::vector<std::string> tips;
};

std::string lines_of_ids(const std::vector<std::string>& ids) {
  return ids.empty() ? "" : join(ids, "\n") + '\n';
}

/// The packs that are files of their own there, without their extensions.
std::vector<fs::path> packs_in(const fs::path& repository) {
  std::vector<fs::path> packs;
  for (fs::path file : list_folder(repository / "objects/pack")) {
    if (file.extension() == ".pack" && !fs::is_symlink(file)) packs.push_back(file.replace_extension());
  }
  return packs;
}

std::uint64_t size_of_packs(const std::vector<fs::path>& packs) {
  std::uint64_t size = 0;
  for (const fs::path& pack : packs) {
    for (const char* extension : pack_extensions) size += fs::file_size(pack.string() + extension);
  }
  return size;
}

Task<> note_exit(Process* process, std::optional<int>* exit_code) {
  const int code = co_await process->wait();
  *exit_code = code;
}

Task<> end_if_running(Process* process) {
  if (!process->has_ended()) co_await process->kill_and_wait();
}

class SeedMaker {
 public:
  SeedMaker(link::WarmStore* store, SeedOrder order)
      : store_(*store),
        order_(std::move(order)),
        index_name_(order_.has_history ? "history.json" : "tips.json"),
        scratch_(order_.folder / "mirror"),
        seed_(order_.folder / ".git") {}

  Task<SeedOutcome> run() {
    open_mirror();
    std::string failure;
    try {
      co_await fetch_and_pack();
    } catch (const Error& error) {
      if (mirror_.packs.empty()) throw;
      failure = error.what();
    }
    if (!failure.empty()) {
      // If this fails too, the fault is not the mirror's.
      forget_mirror();
      co_await fetch_and_pack();
      outcome_.troubles.push_back("it was of no use, and has been fetched anew: " + failure);
    }
    const std::uint64_t size = size_of_packs(packs_in(seed_));
    if (!mirror_.packs.empty()) outcome_.saved_bytes = size - std::min(size, size_of_packs(packs_in(scratch_)));
    try {
      co_await update_mirror(size);
    } catch (const Error& error) {
      outcome_.troubles.push_back(fmt::format("it was not updated: {}", error.what()));
    }
    remove_tree(scratch_);
    co_return outcome_;
  }

 private:
  void open_mirror() {
    const Fd file = store_.open(index_name_);
    const Json index = file ? try_parse_json(read_all(file.get(), "the mirror's index")).value_or(Json()) : Json();
    if (json_integer(index, "version") != mirror_version) return;
    mirror_ = {json_strings(index, "packs"), json_strings(index, "tips")};
    for (const std::string& pack : mirror_.packs) {
      for (const char* extension : pack_extensions)
        files_.push_back(is_plain_name(pack) ? store_.open(pack + extension) : Fd());
    }
    // The daemon has made room.
    if (std::ranges::any_of(files_, [](const Fd& each) { return !each; })) forget_mirror();
  }

  void forget_mirror() {
    unwanted_packs_ = std::exchange(mirror_, {}).packs;
    files_.clear();
  }

  /// Returns what it has printed.
  Task<std::string> git(fs::path repository, std::vector<std::string> arguments, std::string input = {}) {
    const Loop loop = co_await current_loop;
    const Fd in = open_memory_file(input);
    const Fd out = open_memory_file({});
    const Fd errors = open_memory_file({});
    const std::string verb = arguments.front();
    arguments.insert(arguments.begin(), {"git", "--git-dir=" + repository.string()});
    ProcessSpec spec{.program = order_.git,
                     .arguments = std::move(arguments),
                     .environment = order_.environment,
                     .directory = order_.folder,
                     .descriptors = {in.get(), out.get(), errors.get()},
                     .new_session = true};
    for (const Fd& file : files_) spec.descriptors.push_back(file.get());
    Process process = Process::spawn(loop, spec);
    std::optional<int> exit_code;
    co_await finally(note_exit(&process, &exit_code), end_if_running(&process));
    if (exit_code != 0)
      throw Error("git {} failed: {}", verb, join(split_list(read_at(errors.get(), 0, 500), "\n"), "; "));
    co_return read_at(out.get(), 0, size_of_file(out.get()));
  }

  void lay_out_mirror() const {
    make_directories(scratch_ / "objects/pack");
    make_directories(scratch_ / "refs");
    write_file(scratch_ / "HEAD", "ref: refs/heads/none\n");
    int descriptor = first_pack_descriptor;
    for (const std::string& pack : mirror_.packs) {
      for (const char* extension : pack_extensions)
        fs::create_symlink(path_through_number(descriptor++), scratch_ / "objects/pack" / (pack + extension));
    }
    std::string refs;
    for (const std::string& tip : mirror_.tips) refs += fmt::format("{0} refs/tips/{0}\n", tip);
    write_file(scratch_ / "packed-refs", refs);
    if (!order_.has_history && !mirror_.tips.empty()) write_file(scratch_ / "shallow", lines_of_ids(mirror_.tips));
  }

  Task<> fetch_and_pack() {
    remove_tree(order_.folder);
    lay_out_mirror();
    std::vector<std::string> words{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"};
    if (!order_.has_history) words.emplace_back("--depth=1");
    words.insert(words.end(), {"--", order_.url, fmt::format("+{}:{}", order_.commit, seed_ref)});
    if (order_.has_history)
      words.insert(words.end(), {"+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"});
    co_await git(scratch_, words);
    words = {"for-each-ref", "--format=%(objectname) %(refname)", "refs/remotes", "refs/tags"};
    const std::string refs = co_await git(scratch_, words);
    std::set<std::string> wanted{order_.commit};
    for (const std::string& line : split_list(refs, "\n")) wanted.insert(line.substr(0, line.find(' ')));
    tips_.assign(wanted.begin(), wanted.end());

    co_await make_empty_seed(refs);
    if (mirror_.packs.empty()) {
      remove_tree(seed_ / "objects/pack");
      fs::rename(scratch_ / "objects/pack", seed_ / "objects/pack");
      co_return;
    }
    // It checks what it copies, so damage ends here.
    words = {"pack-objects",
             "--quiet",
             "--revs",
             "--window=0",
             "--delta-base-offset",
             (seed_ / "objects/pack/pack").string()};
    co_await git(scratch_, words, lines_of_ids(tips_));
  }

  Task<> make_empty_seed(std::string refs) {
    std::vector<std::string> words{"init", "--quiet"};
    co_await git(seed_, words);
    words = {"remote", "add", "origin", order_.url};
    co_await git(seed_, words);
    // Writing the files is all that is left for the action, and git would do it on one core.
    words = {"config", "checkout.workers", std::to_string(checkout_workers)};
    co_await git(seed_, words);
    write_file(seed_ / "packed-refs", refs);
    words = {"hash-object", "-w", "-t", "commit", "--stdin"};
    const std::string empty = co_await git(seed_, words, std::string(empty_commit));
    write_file(seed_ / "HEAD", empty);
    write_file(seed_ / empty_ref, empty);
    outcome_.scaffolding = {std::string(seed_ref), std::string(empty_ref), "ORIG_HEAD", "logs/HEAD",
                            fmt::format("objects/{}/{}", empty.substr(0, 2), trim(empty).substr(2))};
    write_file(seed_ / seed_ref, order_.commit + '\n');
    if (!order_.has_history) write_file(seed_ / "shallow", order_.commit + '\n');
  }

  Task<> update_mirror(std::uint64_t seed_size) {
    std::vector<fs::path> fresh = packs_in(scratch_);
    std::uint64_t size = size_of_packs(fresh);
    for (const Fd& file : files_) size += size_of_file(file.get());
    // The seed is all that is still wanted, in one pack.
    const bool starts_over =
        mirror_.packs.empty() || mirror_.packs.size() >= most_packs || size > 2 * seed_size + (1 << 20);
    if (!starts_over && fresh.empty()) co_return;
    if (starts_over && !mirror_.packs.empty()) forget_mirror();
    if (starts_over) fresh = packs_in(seed_);
    for (const fs::path& pack : fresh) {
      for (const char* extension : pack_extensions) co_await store(pack.string() + extension);
      std::erase(mirror_.packs, pack.filename());
      mirror_.packs.push_back(pack.filename().string());
    }
    for (const std::string& tip : mirror_.tips) {
      if (!order_.has_history && tip != order_.commit && tips_.size() < most_tips) tips_.push_back(tip);
    }
    const Json index{{"version", mirror_version}, {"packs", mirror_.packs}, {"tips", tips_}};
    WarmDraft draft(&store_, 0);
    write_all(draft.file(), dump_json(index));
    draft.keep(index_name_);
    for (const std::string& pack : unwanted_packs_) {
      if (std::ranges::count(mirror_.packs, pack) != 0 || !is_plain_name(pack)) continue;
      for (const char* extension : pack_extensions) store_.remove(pack + extension);
    }
  }

  Task<> store(fs::path path) {
    constexpr std::size_t piece_size = 1 << 20;
    const Fd file = open_for_reading(path);
    const std::uint64_t size = size_of_file(file.get());
    WarmDraft draft(&store_, size);
    Task<> copying = run_blocking([&](const std::stop_token& stop) {
      for (std::uint64_t at = 0; at < size; at += piece_size) {
        if (stop.stop_requested()) throw_cancelled();
        write_all(draft.file(), read_at(file.get(), at, piece_size));
      }
    });
    co_await std::move(copying);
    draft.keep(path.filename().string());
  }

  link::WarmStore& store_;
  SeedOrder order_;
  std::string index_name_;
  /// A repository of links to the mirror's packs, which the fetch adds to.
  fs::path scratch_;
  fs::path seed_;
  MirrorIndex mirror_;
  std::vector<Fd> files_;
  std::vector<std::string> unwanted_packs_;
  /// What the server has just named.
  std::vector<std::string> tips_;
  SeedOutcome outcome_;
};

}  // namespace

Task<SeedOutcome> make_seed(link::WarmStore* mirror, SeedOrder order) {
  SeedMaker maker(mirror, std::move(order));
  try {
    SeedOutcome outcome = co_await maker.run();
    co_return outcome;
  } catch (const fs::filesystem_error& error) {
    throw Error(error.what());
  }
}

}  // namespace harrier::worker
