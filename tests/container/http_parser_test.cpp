#include "container/engine/http_parser.hpp"

#include "base/os/local_socket.hpp"
#include "container/engine/engine_wire.hpp"
#include "tests/support/harness.hpp"

namespace harrier::container {
namespace {

using ::testing::HasSubstr;

struct ParsedRequest {
  HttpHead head;
  std::string body;
  std::string rest;
  bool is_done = false;
};

/// Offers the bytes `step` at a time, with limits of 100 for the head and 10 for the body.
ParsedRequest parse_in_steps(std::string_view bytes, std::size_t step) {
  RequestParser parser(100);
  ParsedRequest parsed;
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    parsed.rest += bytes.substr(at, step);
    for (std::size_t taken = 1; taken != 0; parsed.rest.erase(0, taken)) {
      const bool had_head = parser.has_head();
      taken = parser.take(parsed.rest, &parsed.body);
      if (!had_head && parser.has_head()) parser.limit_body(10);
    }
  }
  parsed.head = parser.head();
  parsed.is_done = parser.is_done();
  return parsed;
}

TEST(HttpParser, FindsARequestsEndHoweverItsBytesArrive) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"\r\n", ""},
      {"content-length: 3\r\n\r\nabc", "abc"},
      {"Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n", ""},
      {"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n2;x=y\r\nbc\r\n0\r\nUpgrade: tcp\r\n\r\n", "abc"}};
  for (const auto& [ending, body] : cases) {
    for (const std::string next : {"", "GET /"}) {
      const std::string bytes = "POST /a?b HTTP/1.1\r\n" + ending + next;
      for (std::size_t step = 1; step <= bytes.size(); ++step) {
        const ParsedRequest parsed = parse_in_steps(bytes, step);
        ASSERT_TRUE(parsed.is_done) << bytes << step;
        EXPECT_EQ(parsed.head.method + parsed.head.target, "POST/a?b");
        EXPECT_FALSE(parsed.head.fields.contains("Upgrade"));
        EXPECT_EQ(parsed.body, body);
        EXPECT_EQ(parsed.rest, next);
      }
    }
  }
}

TEST(HttpParser, RefusesWhatPassesALimitOrHasNoClearEnd) {
  const std::string chunked = "Transfer-Encoding: chunked\r\n\r\n";
  const std::string many_fields = join(std::vector<std::string>(20, "A: b\r\n"), "");
  const std::vector<std::string> endings{many_fields + "\r\n",
                                         "A: " + std::string(100, 'b'),
                                         "Content-Length: 11\r\n\r\n",
                                         "Content-Length: -1\r\n\r\n",
                                         "Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
                                         "Content-Length: 1\r\n" + chunked,
                                         "Transfer-Encoding: gzip\r\n\r\n",
                                         "A: b\nC: d\r\n\r\n",
                                         chunked + "6\r\nabcdef\r\n5\r\n",
                                         chunked + "zzzz\r\n",
                                         chunked + std::string(101, '0'),
                                         chunked + "0\r\n" + many_fields};
  for (const std::string& ending : endings) {
    for (const std::size_t step : {1, 6, 1000})
      EXPECT_THROW(parse_in_steps("POST / HTTP/1.1\r\n" + ending, step), BadHttp) << ending << step;
  }
}

Task<> answer_and_hang_up(AsyncFd* listener, std::string bytes) {
  const Fd client = co_await accept_connection(listener);
  write_all(client.get(), bytes);
}

Task<std::string> fetch_from_engine_that_says(fs::path socket, std::string bytes) {
  const Loop loop = co_await current_loop;
  AsyncFd listener(loop, listen_locally(socket));
  std::optional<std::unique_ptr<EngineReply>> reply;
  TaskGroup engine(loop);
  engine.spawn(answer_and_hang_up(&listener, std::move(bytes)));
  Task<> asking = store_result(EngineReply::fetch(connect_to_engine(socket), {.path = "/version"}), &reply);
  co_await engine.run(std::move(asking));
  const std::string body = co_await (*reply)->read_rest();
  co_return fmt::format("{} {}", (*reply)->status(), body);
}

TEST(EngineReply, ReadsEachKindOfBodyAndNamesWhatIsWrong) {
  std::signal(SIGPIPE, SIG_IGN);
  const testing::ScratchFolder scratch;
  const auto outcome = [&scratch](const std::string& bytes) -> std::string {
    try {
      return testing::run_task(fetch_from_engine_that_says(scratch.path() / "engine", bytes));
    } catch (const Error& error) {
      return error.what();
    }
  };
  const std::string chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n";
  EXPECT_EQ(outcome("HTTP/1.1 404 Not Found\r\nContent-Length: 2\r\n\r\nabc"), "404 ab");
  EXPECT_EQ(outcome("HTTP/1.1 204 No Content\r\n\r\nabc"), "204 ");
  EXPECT_EQ(outcome("HTTP/1.1 200 OK\r\n\r\nuntil the end"), "200 until the end");
  EXPECT_EQ(outcome(chunked + "1\r\nc\r\n0\r\n\r\n"), "200 abc");
  EXPECT_THAT(outcome(chunked), HasSubstr("hung up in mid-reply"));
  EXPECT_THAT(outcome(chunked + "zz\r\n"), HasSubstr("damaged reply"));
  EXPECT_THAT(outcome("HTTP/1.1 200 OK\r\n"), HasSubstr("without an answer"));
  EXPECT_THAT(outcome("SSH-2.0-OpenSSH\r\n\r\n"), HasSubstr("is no Docker engine"));
}

}  // namespace
}  // namespace harrier::container
