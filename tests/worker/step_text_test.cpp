// The small languages that a step speaks: shells, commands, pairs, patterns and matchers.

#include "base/os/host.hpp"
#include "base/text/command_line.hpp"
#include "tests/support/harness.hpp"
#include "worker/actions/node_runtime.hpp"
#include "worker/commands/file_commands.hpp"
#include "worker/commands/hash_files.hpp"
#include "worker/commands/workflow_commands.hpp"
#include "worker/steps/shell.hpp"

namespace harrier::worker {
namespace {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;

TEST(Shell, SplitsAsDotNetDoesAndKeepsThePathWhole) {
  EXPECT_THAT(split_arguments(R"( a  "b c"d '' \" \\"x y" a\\b "" "q""r")"),
              ElementsAre("a", "b cd", "''", "\"", "\\x y", "a\\\\b", "", "q\"r"));
  EXPECT_THAT(Shell::parse("perl -e {{x}} {0}").arguments("/a b/{0}"), ElementsAre("-e", "{x}", "/a b/{0}"));
  EXPECT_THAT(Shell::parse("pwsh").arguments("/it's"), ElementsAre("-command", ". '/it''s'"));
  EXPECT_THAT(error_of([] { Shell::parse("perl {1} {0}").arguments("x"); }), HasSubstr("braces must be doubled"));
}

TEST(Shell, OnWindowsKeepsTheFormatsQuotesAndThePathWhole) {
  const std::string path = R"(C:\it's a\{0})";
  EXPECT_EQ(Shell::parse("cmd").argument_line(path), R"(/D /E:ON /V:OFF /S /C "CALL "C:\it's a\{0}"")");
  EXPECT_EQ(Shell::parse("pwsh").argument_line(path), R"(-command ". 'C:\it''s a\{0}'")");
  EXPECT_EQ(Shell::parse("python").argument_line(path), R"("C:\it's a\{0}")");
  EXPECT_EQ(Shell::parse("bash").argument_line(R"(C:\a.sh)"), R"(--noprofile --norc -e -o pipefail C:\a.sh)");
  EXPECT_EQ(Shell::parse("cmd").wrap("a\r\nb\n", windows_platform), "@echo off\r\na\r\nb\r\n");
  EXPECT_THAT(error_of([] { Shell::parse("perl").check(); }), HasSubstr("Invalid shell option"));
}

WorkflowCommand command(std::string_view line) {
  return parse_workflow_command(line, [](const std::string& name) { return name == "error"; }).value();
}

TEST(WorkflowCommand, UnescapesEachSyntaxByItsOwnRules) {
  const WorkflowCommand colons = command(" ::Error Title=a%3Ab%2C%3B,empty=, file=x::1%0A%250A%3A");
  EXPECT_THAT(colons.properties, ElementsAre(std::pair(" file", "x"), std::pair("Title", "a:b,%3B")));
  EXPECT_EQ(colons.data, "1\n%0A%3A");
  EXPECT_EQ(command("::other:: ##[error title=a%5D;]b%3B").data, "b;");
}

TEST(WorkflowCommand, DropsRangesThatMakeNoSense) {
  const auto range = [](std::string_view properties) {
    const Annotation found = annotation_of(command(fmt::format("::error {}::x", properties)), "/w");
    return fmt::format("{} {}-{} {}-{}", found.path, found.start_line, found.end_line, found.start_column,
                       found.end_column);
  };
  EXPECT_EQ(range("file=/w/a.c,endLine=3,endColumn=4"), "a.c 3-3 4-4");
  EXPECT_EQ(range("file=/work/a.c,col=4"), "/work/a.c 0-0 0-0");
  EXPECT_EQ(range("line=1,endLine=2,col=4"), " 1-2 0-0");
  EXPECT_EQ(range("line=2,endLine=1"), " 0-0 0-0");
  EXPECT_EQ(range("line=2,col=5,endColumn=4"), " 2-2 0-0");
}

TEST(Pairs, FollowTheOfficialSyntax) {
  const auto pairs = [](std::string_view text) {
    std::string seen;
    const std::string error = error_of(
        [&] { read_pairs(text, [&](auto name, auto value) { seen += fmt::format("[{}|{}]", name, value); }); });
    return error == "no error" ? seen : seen + error;
  };
  EXPECT_EQ(pairs("a=b<<c\n\nd<<e=f\n1\n\ne=f\ng<<E\nE\nh=\r\n"), "[a|b<<c][d|1\n][g|][h|\r]");
  EXPECT_EQ(pairs("a=1\n=b"), "[a|1]Invalid format '=b'. Name must not be empty");
  EXPECT_EQ(pairs("a<<E\nbody"), "Invalid value. EOF marker missing new line.");
  EXPECT_THAT(pairs("a<<\n"), HasSubstr("delimiter must not be empty"));
}

class HashFiles : public ::testing::Test {
 protected:
  HashFiles() {
    for (const char* name : {"w/.dot", "w/a/x.txt", "w/a/deep/y.lock", "w/a-b.txt", "w/[x].txt", "outside.txt"})
      scratch_.write(name, name);
    fs::create_directory_symlink("a", workspace_ / "link");
    fs::create_directory_symlink("..", workspace_ / "a/loop");
  }

  std::string files(std::vector<std::string> arguments) const {
    std::vector<std::string> names;
    for (const fs::path& file : files_to_hash(workspace_, std::move(arguments)))
      names.push_back(file.lexically_relative(workspace_));
    return join(names, " ");
  }

  testing::ScratchFolder scratch_;
  fs::path workspace_ = scratch_.path() / "w";
};

TEST_F(HashFiles, VisitsInTheOfficialOrder) {
  EXPECT_EQ(files({"**"}), ".dot [x].txt a/deep/y.lock a/x.txt a-b.txt");
  EXPECT_EQ(files({"a-b.txt", "./a"}), "a-b.txt a/deep/y.lock a/x.txt");
  EXPECT_EQ(files({"a/x.txt", "*.txt"}), "[x].txt a/x.txt a-b.txt");
  EXPECT_EQ(files({"a\n# note\n !a/deep ", "**/y.*"}), "a/deep/y.lock a/x.txt");
  EXPECT_EQ(files({"a/**", "!**/*.lock"}), "a/x.txt");
  EXPECT_EQ(files({"[[]x].txt", "a-b.txt/", scratch_.path() / "*.txt"}), "[x].txt");
  EXPECT_EQ(files({"--follow-symbolic-links", "**/x.txt"}), "a/x.txt link/x.txt");
}

TEST_F(HashFiles, WildcardsTakeCharactersAsJavaScriptCountsThem) {
  for (const char* name : {"u/é", "u/Z", "u/-", "u/😀"}) scratch_.write(fs::path("w") / name, "");
  EXPECT_EQ(files({"u/?"}), "u/- u/Z u/é");
  EXPECT_EQ(files({"u/??"}), "u/😀");
  EXPECT_EQ(files({"u/[à-ü-]"}), "u/- u/é");
  EXPECT_EQ(files({"u/[!A-Z-]"}), "u/é");
  EXPECT_EQ(files({"u/[[:upper:]]", "*[*", "*-*.t*t"}), "[x].txt a-b.txt");
}

TEST_F(HashFiles, RefusesWhatTheOfficialOneDoes) {
  EXPECT_THAT(error_of([&] { hash_files(workspace_, {"../*"}); }), HasSubstr("has '.' or '..' inside it"));
  fs::create_symlink("gone", workspace_ / "broken");
  EXPECT_THAT(error_of([&] { hash_files(workspace_, {"b*"}); }), HasSubstr("is a broken link"));
  EXPECT_EQ(hash_files(workspace_, {"--follow-symbolic-links", "b*"}), "");
}

TEST(ProblemMatcher, NamesFilesOnlyWithinTheWorkflowsRepository) {
  const testing::ScratchFolder scratch;
  scratch.write("ours/.git/config", "[remote]\n\turl = https://github.com/Acme/kernels\n");
  scratch.write("ours/src/a.c", "");
  scratch.write("ours/vendor/.git/config", "url = https://github.com/other/lib");
  scratch.write("ours/vendor/b.c", "");
  ProblemMatchers matchers;
  matchers.add(parse_problem_matchers(R"json({"problemMatcher": [
    {"owner": "slow", "pattern": [{"regexp": "^(a|aa)+$", "message": 1}]},
    {"owner": "cc", "fromPath": "ours/Makefile", "pattern": [{"regexp": "^(.+):(\\d+): (\\w+): (.*)", "file": 1, "line": 2, "severity": 3, "message": 4}]}]})json"));
  std::vector<std::string> dropped;
  ProblemScanner scanner(&matchers, {scratch.path(), "https://github.com", "acme/kernels"},
                         [&](const std::string& owner) { dropped.push_back(owner); });
  const Annotation found = scanner.scan("src/a.c:7: Warning: unused").value();
  EXPECT_EQ(std::tuple(found.path, found.start_line, found.level, found.message),
            std::tuple("src/a.c", 7, Annotation::Level::warning, "unused"));
  EXPECT_EQ(scanner.scan("vendor/b.c:1: error: x").value().path, "");
  EXPECT_FALSE(scanner.scan("src/a.c:7: note: unused"));
  EXPECT_TRUE(scanner.scan(std::string(200, 'a') + ":1: error: x"));
  EXPECT_THAT(dropped, ElementsAre("slow"));
  EXPECT_THAT(
      error_of([] {
        parse_problem_matchers(R"({"problemMatcher": [{"owner": "o", "pattern": [{"regexp": "x", "message": 1}]}]})");
      }),
      HasSubstr("out of range"));
}

TEST(ProblemMatchers, HaveAsciiClassesAsUnderEcmaScript) {
  const Regex regex =
      parse_problem_matchers(
          R"json({"problemMatcher": [{"owner": "o", "pattern": [{"regexp": "^\\w+\\s(.)", "message": 1}]}]})json")
          .at(0)
          .patterns.at(0)
          .regex;
  EXPECT_TRUE(regex.search("error x"));
  EXPECT_FALSE(regex.search("error\u00a0x") || regex.search("érror x"));
}

TEST(NodeChoice, FollowsTheFlagsAndSwitches) {
  const StringMap force{{"FORCE_JAVASCRIPT_ACTIONS_TO_NODE24", "1"}};
  const StringMap allow{{"ACTIONS_ALLOW_USE_UNSECURE_NODE_VERSION", "true"}};
  StringMap both = force;
  both.insert(*allow.begin());
  EXPECT_EQ(choose_node("node12", {}).major, 20);
  EXPECT_EQ(choose_node("node16", {.runner_environment = force}).major, 24);
  EXPECT_EQ(choose_node("node20", {.default_to_24 = true}).major, 24);
  EXPECT_EQ(choose_node("node20", {.default_to_24 = true, .step_environment = allow}).major, 20);
  EXPECT_EQ(choose_node("node20", {.require_24 = true, .step_environment = allow}).major, 24);
  EXPECT_EQ(choose_node("node20", {.step_environment = both}).major, 20);
  EXPECT_NE(choose_node("node20", {.step_environment = both}).warning, "");
}

TEST(JobFolders, KeepAHomeThatNamesNoOwnerOnlyIfNoOtherHasAWorkspace) {
  for (const std::string earlier : {"acme", "other"}) {
    const testing::ScratchFolder scratch;
    JobFolders(scratch.path(), earlier + "/old").prepare("");
    const fs::path login = scratch.write("_home/.netrc", "");
    JobFolders(scratch.path(), "acme/kernels").prepare_home();
    EXPECT_EQ(is_file(login), earlier == "acme");
  }
}

TEST(JobFolders, KeepAWorkspaceOnlyForItsOwner) {
  const testing::ScratchFolder scratch;
  const JobFolders ours(scratch.path(), "acme/kernels");
  ours.prepare("");
  const fs::path kept = scratch.write("kernels/kernels/build.o", "");
  const fs::path temporary = scratch.write("_temp/script.sh", "");
  JobFolders(scratch.path(), "ACME/kernels").prepare("");
  EXPECT_TRUE(is_file(kept));
  EXPECT_FALSE(is_file(temporary));
  JobFolders(scratch.path(), "other/kernels").prepare("");
  EXPECT_FALSE(is_file(kept));
  EXPECT_THROW(JobFolders(scratch.path(), "acme/.."), Error);
}

TEST(JobFolders, KeepAnOfficialRunnersWorkspaceForTheFirstOwnerWhoComes) {
  const testing::ScratchFolder scratch;
  const link::ImportedSetup imported{.keeps_work_folder = true};
  const fs::path kept = scratch.write("kernels/kernels/build.o", "");
  JobFolders(scratch.path(), "acme/kernels", imported).prepare("");
  EXPECT_TRUE(is_file(kept));
  JobFolders(scratch.path(), "other/kernels", imported).prepare("");
  EXPECT_FALSE(is_file(kept));
}

}  // namespace
}  // namespace harrier::worker
