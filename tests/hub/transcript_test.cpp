#include "hub/runs/transcript.hpp"

#include <gtest/gtest.h>

#include <random>

#include "base/text/text.hpp"
#include "tests/support/harness.hpp"

namespace harrier::hub {
namespace {

using Feed = Transcript::Feed;
using State = Transcript::StepState;
using Lines = std::vector<std::string>;

/// Plays a runner's part.
class Reporter {
 public:
  explicit Reporter(Feed feed) : transcript_(feed, [this](const std::string& lines) { shown += lines; }) {}

  void update(int step, State state, bool in_background = false) {
    transcript_.update_step(std::to_string(step), step, state, in_background);
    pass({});
  }

  void feed(int step, std::size_t first_line, const Lines& lines) {
    transcript_.add_feed_lines(std::to_string(step), static_cast<std::int64_t>(first_line), lines);
    pass({});
  }

  void store_bytes(int step, std::string_view bytes) {
    const fs::path file = folder_.path() / std::to_string(step);
    write_file(file, stored_[step] += bytes);
    transcript_.log_grew(std::to_string(step), file, stored_[step].size());
    pass({});
  }

  void store_whole(int step, const Lines& lines) {
    store_bytes(step, log_of(lines));
    end_log(step);
  }

  void end_log(int step) {
    transcript_.log_ended(std::to_string(step));
    pass({});
  }

  void pass(std::chrono::seconds time) { transcript_.flush(now_ += time); }
  void finish() { transcript_.finish(); }

  static std::string log_of(const Lines& lines) {
    std::string log;
    for (const std::string& line : lines) log += "2026-01-02T03:04:05.6789012Z " + line + '\n';
    return log;
  }

  std::string shown;

 private:
  testing::ScratchFolder folder_;
  std::map<int, std::string> stored_;
  Transcript::Clock::time_point now_;
  Transcript transcript_;
};

TEST(Transcript, ShowsFeedLinesAtOnceAndNotAgainFromTheLog) {
  Reporter runner(Feed::exact);
  runner.update(1, State::running);
  runner.feed(1, 1, {"a", "", "b\nc"});
  EXPECT_EQ(runner.shown, "a\n\nb\nc\n");
  runner.store_whole(1, {"a", "", "b\nc", "d"});
  runner.feed(1, 5, {"d"});
  runner.finish();
  EXPECT_EQ(runner.shown, "a\n\nb\nc\nd\n");
}

TEST(Transcript, TakesACutLineFromTheLogAndThenFollowsTheFeedAgain) {
  const std::string long_line(3000, 'x');
  Reporter runner(Feed::exact);
  runner.update(1, State::running);
  runner.feed(1, 1, {"a", long_line.substr(0, 1024) + "...", "b"});
  EXPECT_EQ(runner.shown, "a\n");
  runner.store_bytes(1, Reporter::log_of({"a", long_line}));
  EXPECT_EQ(runner.shown, "a\n" + long_line + "\nb\n");
}

TEST(Transcript, HoldsAStepBackUntilTheLogBeforeItIsWhole) {
  Reporter runner(Feed::exact);
  runner.update(1, State::running);
  runner.feed(1, 1, {"one"});
  runner.feed(3, 1, {"three"});
  runner.update(3, State::running);
  runner.update(1, State::completed);
  runner.update(2, State::skipped);
  EXPECT_EQ(runner.shown, "one\n");
  runner.store_whole(1, {"one", "dropped"});
  EXPECT_EQ(runner.shown, "one\ndropped\nthree\n");
}

TEST(Transcript, DoesNotWaitForAStepThatRunsInTheBackground) {
  Reporter runner(Feed::exact);
  runner.update(1, State::running, true);
  runner.update(2, State::running);
  runner.feed(2, 1, {"foreground"});
  runner.feed(1, 1, {"background"});
  EXPECT_EQ(runner.shown, "foreground\nbackground\n");
}

TEST(Transcript, GivesUpOnALogOrAnUpdateThatNeverComes) {
  Reporter runner(Feed::exact);
  runner.update(1, State::completed);
  runner.update(2, State::running);
  runner.feed(2, 1, {"held"});
  runner.feed(3, 1, {"unnamed"});
  runner.pass(Transcript::patience - std::chrono::seconds(1));
  EXPECT_EQ(runner.shown, "");
  runner.pass(std::chrono::seconds(1));
  runner.feed(2, 2, {"prompt"});
  EXPECT_EQ(runner.shown, "held\nunnamed\nprompt\n");
}

TEST(Transcript, KeepsWhatALostRunnerSentLast) {
  Reporter runner(Feed::exact);
  runner.update(1, State::running);
  runner.feed(1, 1, {"first"});
  runner.feed(1, 90, {"last words"});
  runner.finish();
  EXPECT_EQ(runner.shown, "first\nlast words\n");
}

TEST(Transcript, MakesUpForTheEmptyLinesThatTheOfficialRunnerLeavesOut) {
  Reporter runner(Feed::with_holes);
  runner.update(1, State::running);
  runner.feed(1, 1, {"a", "b"});
  runner.feed(1, 4, {"c"});
  runner.store_whole(1, {"a", "", "b", "c"});
  EXPECT_EQ(runner.shown, "a\nb\n\nc\n");
}

TEST(Transcript, ShowsALogWithCrLfOnce) {
  Reporter runner(Feed::with_holes);
  runner.update(1, State::running);
  runner.feed(1, 1, {"a", "b"});
  runner.store_whole(1, {"a\r", "b\r", "c\r"});
  EXPECT_EQ(runner.shown, "a\nb\nc\n");
}

TEST(Transcript, DistrustsAFullMessageOfTheOfficialRunner) {
  Lines all;
  for (int number = 1; number <= 150; ++number) all.push_back(std::to_string(number));
  Lines fed = all;
  fed.erase(fed.begin() + 20, fed.begin() + 70);
  Reporter runner(Feed::with_holes);
  runner.update(1, State::running);
  runner.feed(1, 1, fed);
  runner.store_whole(1, all);
  EXPECT_EQ(runner.shown, join(all, "\n") + '\n');
}

/// Three streams of calls, each in order within itself: updates, feed messages and, for each step, its log.
std::vector<std::deque<std::function<void(Reporter&)>>> random_streams(std::mt19937& random, std::string& expected) {
  std::vector<std::deque<std::function<void(Reporter&)>>> streams(2);
  for (int step = 1; step <= 4; ++step) {
    Lines lines(1 + random() % 30);
    for (std::string& line : lines)
      line = std::string(random() % 12 == 0 ? 1100 : random() % 3, static_cast<char>('a' + random() % 3));
    expected += join(lines, "\n") + '\n';
    for (const State state : {State::running, State::completed}) {
      streams[0].emplace_back([=](Reporter& runner) { runner.update(step, state); });
    }
    for (std::size_t at = 0; at < lines.size(); ++at) {
      const std::string line = lines[at].size() > 1024 ? lines[at].substr(0, 1024) + "..." : lines[at];
      if (random() % 8 != 0) streams[1].emplace_back([=](Reporter& runner) { runner.feed(step, at + 1, {line}); });
    }
    auto& uploads = streams.emplace_back();
    for (std::string log = Reporter::log_of(lines); !log.empty();) {
      const std::string block = log.substr(0, 1 + random() % 700);
      log.erase(0, block.size());
      uploads.emplace_back([=](Reporter& runner) { runner.store_bytes(step, block); });
    }
    uploads.emplace_back([=](Reporter& runner) { runner.end_log(step); });
  }
  return streams;
}

TEST(Transcript, ShowsEveryLineOnceAndInOrderHoweverTheCallsInterleave) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    std::mt19937 random(seed);
    std::string expected;
    auto streams = random_streams(random, expected);
    Reporter runner(Feed::exact);
    while (!streams.empty()) {
      const auto stream = streams.begin() + static_cast<std::ptrdiff_t>(random() % streams.size());
      if (stream->empty()) {
        streams.erase(stream);
      } else {
        stream->front()(runner);
        stream->pop_front();
      }
    }
    ASSERT_EQ(runner.shown, expected) << "seed " << seed;
  }
}

}  // namespace
}  // namespace harrier::hub
