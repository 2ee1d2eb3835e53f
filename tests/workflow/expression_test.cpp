#include "workflow/expression.hpp"

#include <rapidcheck.h>

#include <nlohmann/json.hpp>

#include "tests/support/harness.hpp"
#include "tests/support/shared_material.hpp"

namespace harrier::workflow {
namespace {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string repeated(std::string_view text, int times) {
  std::string result;
  while (times-- > 0) result += text;
  return result;
}

void check_vector(const nlohmann::ordered_json& vector) {
  // The vectors were made with this limit.
  constexpr std::size_t one_mebibyte = 1 << 20;
  const std::string text = vector.at("expr");
  SCOPED_TRACE(text);
  Scope scope;
  const Value contexts = from_json(vector.value("contexts", nlohmann::ordered_json::object()).dump());
  for (const auto& [name, value] : contexts.object()) scope.contexts[name] = value;
  const auto run = [&] { return Expression::parse(text, scope).evaluate(scope, one_mebibyte); };
  if (vector.contains("err")) {
    const bool fails_to_parse = error_of([&] { Expression::parse(text, scope); }) != "no error";
    EXPECT_EQ(fails_to_parse, vector["err"]["kind"] != "evaluation");
    EXPECT_THAT(error_of(run), StartsWith(vector["err"]["value"].get<std::string>()));
    return;
  }
  Value result;
  ASSERT_EQ(error_of([&] { result = run(); }), "no error");
  EXPECT_EQ(kind_name(result.kind()), vector["result"]["kind"].get<std::string>());
  if (result.is_number()) {
    EXPECT_EQ(result.number(), vector["result"]["value"].get<double>());
  } else {
    EXPECT_EQ(nlohmann::ordered_json::parse(to_json(result)), vector["result"]["value"]);
  }
}

TEST(Expression, PassesGitHubsVectors) {
  const auto folder = testing::shared_material("vectors/expressions");
  if (!folder) GTEST_SKIP() << "GitHub's expression vectors are not beside the checkout";
  int count = 0;
  for (const fs::directory_entry& file : fs::directory_iterator(*folder)) {
    if (file.path().extension() != ".json") continue;
    for (const auto& group : nlohmann::ordered_json::parse(read_file(file.path()))) {
      for (const auto& vector : group) check_vector(vector);
      count += static_cast<int>(group.size());
    }
  }
  EXPECT_GE(count, 1020);
}

TEST(Expression, Evaluates) {
  const Scope scope{.contexts = {{"env", object_of_strings(StringMap{{"Key", "v"}}, Object::Keys::case_sensitive)},
                                 {"data", from_json("{list: [{n: 1}, {}, {n: [2, 3]}], 'Ä': 'umlaut'}")}}};
  const std::pair<const char*, const char*> cases[] = {
      {"null == 0 && '' == false && '1.0' == 1 && 'ä' == 'Ä'", "true"},
      {"'true' == true", "false"},
      {"data == data && data.list != fromJSON(toJSON(data.list))", "true"},
      {"0 || '' || 'last'", "\"last\""},
      {"1 && 0 && fromJSON('')", "0"},
      {"!0 == 1 < 2", "true"},
      {"env.Key", "\"v\""},
      {"env.key", "null"},
      {"DATA['ä']", "\"umlaut\""},
      {"data.list.*.n", "[1,[2,3]]"},
      {"(data.list[*].n || 0).*", "[2,3]"},
      {"data.list['2.9'].n[-1]", "null"},
      {"0xFFFFFFFF", "-1"},
      {"'\u00A012 ' == 12", "true"},
      {"format('{0} {1} {2} {3}', 1e15, 999999999999999, 0.0001, 0.00001)", "\"1E+15 999999999999999 0.0001 1E-05\""},
      {"format('{{{1}}}{1:}', fromJSON(''), 'x')", "\"{x}x\""},
      {"format('{0}', fromJSON('-0.0'))", "\"-0\""},
      {"join(data.list, '+')", "\"Object+Object+Object\""},
      {"fromJSON('{é: , b: [1,,2]}')", R"({"é":"","b":[1,"",2]})"},
      {"case(false, fromJSON(''), true, 2, 3)", "2"},
      {"fromJSON('/* c */ [010, 0x1F, \"\\ud83d\\ude00\\u2028\\u0001\",] rest')", "[8,31,\"😀\\u2028\\u0001\"]"},
  };
  for (const auto& [text, expected] : cases) {
    EXPECT_EQ(to_json(evaluate_expression(text, scope), JsonLayout::compact), expected) << text;
  }
}

TEST(Expression, RefusesWithTheOfficialWords) {
  const Scope scope{.contexts = {{"big", std::string(1 << 20, 'x')}}};
  const std::pair<std::string, const char*> cases[] = {
      {"1 + 1", "Unexpected symbol: '+'. Located at position 3 within expression: 1 + 1"},
      {"'😀'[0]", "Located at position 5"},
      {"format('{0:}}}', 1)", "The format specifiers"},
      {"'a'[0]", "Unexpected symbol: '['"},
      {"(big", "Unexpected end of expression: 'big'"},
      {"False", "Unrecognized named-value: 'False'"},
      {"always()", "Unrecognized function: 'always'"},
      {"format('{0:x}', 1)", "The format specifiers 'x' are not valid for objects of type 'Number'"},
      {"fromJSON('')", "Error reading JToken from JsonReader"},
      {"fromJSON('3.10.1')", "Unexpected character encountered while parsing value: 3"},
      {"fromJSON('[1')", "Unexpected end of JSON"},
      {"fromJSON('" + repeated("[", 10'000) + "')", "MaxDepth of 64"},
      {"'" + std::string(max_expression_length - 1, 'x') + "'", "Exceeded max expression length 21000"},
      {repeated("(", 20'000), "Exceeded max expression depth 50"},
      {repeated("!", 20'000), "Exceeded max expression depth 50"},
      {"format(''" + repeated(",1", 255) + ")", "Too many parameters supplied"},
      {"format('{0}{0}{0}{0}{0}{0}', big)", "The maximum allowed memory size was exceeded"},
      {"join(fromJSON('[1,2,3,4,5,6,7]'), big)", "The maximum allowed memory size was exceeded"},
  };
  for (const auto& [text, expected] : cases) {
    const std::string& expression = text;
    EXPECT_THAT(error_of([&] { evaluate_expression(expression, scope); }), HasSubstr(expected)) << text.substr(0, 60);
  }
}

TEST(Expression, CallsAndListsHostFunctions) {
  Scope scope{.contexts = {{"github", Object{{"sha", "abc"}}}}};
  const Expression expression = Expression::parse("hashFiles(GitHub.sha, 2) || contains(github, 1)");
  EXPECT_THAT(expression.contexts(), ElementsAre("github"));
  EXPECT_THAT(expression.functions(), ElementsAre("hashfiles"));
  EXPECT_FALSE(expression.can_evaluate(scope));
  scope.functions["hashFiles"] = {1, 2, [](auto given) { return Value(given[0].string() + given[1].to_string()); }};
  EXPECT_TRUE(expression.can_evaluate(scope));
  EXPECT_EQ(expression.evaluate(scope).string(), "abc2");
}

TEST(Expression, AddsSuccessUnlessAStatusFunctionIsCalled) {
  EXPECT_EQ(with_implicit_success(" "), "success()");
  EXPECT_EQ(with_implicit_success("a || 'always()'"), "success() && (a || 'always()')");
  EXPECT_EQ(with_implicit_success("a && !Cancelled()"), "a && !Cancelled()");
}

TEST(Object, KeepsOrderAndFirstSpellingAtAnySize) {
  for (const int size : {3, 8, 9, 40}) {
    Object object;
    for (int n = 0; n < size; ++n) object.set("Key" + std::to_string(n), n);
    object.set("KEY2", "new");
    object.erase("key0");
    const Value value = object;
    EXPECT_EQ(static_cast<int>(object.size()), size - 1);
    EXPECT_THAT(to_json(value, JsonLayout::compact), StartsWith(R"({"Key1":1,"Key2":"new")"));
    EXPECT_EQ(value.with("key1", 7)["KEY1"].number(), 7);
    EXPECT_EQ(value["KEY1"].number(), 1);
    EXPECT_TRUE(value["Key0"].is_null());
  }
}

TEST(ExpressionProperty, AnyStringSurvivesJson) {
  EXPECT_TRUE(rc::check([](const std::string& text) {
    RC_ASSERT(from_json(to_json(Object{{text, Array{text}}}))[text].array().at(0).string() == text);
  }));
}

TEST(ExpressionProperty, AnyTextGivesAValueOrAnExpressionError) {
  const std::vector<std::string> pieces = split_list(
      "( ) [ ] . , * ! == < && || ' 'a' '{0}' '{' 1 - .5 a null format( fromJSON( join( case( \xE2 \xC2", " ");
  const Scope scope{.contexts = {{"a", from_json("{a: [1, {a: 2}]}")}}};
  EXPECT_TRUE(rc::check([&] {
    const auto chosen = *rc::gen::scale(0.1, rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(pieces)));
    try {
      const Value value = evaluate_expression(join(chosen, ""), scope);
      RC_ASSERT(from_json(to_json(value)).kind() == value.kind());
    } catch (const ExpressionError& error) {
      RC_ASSERT(!std::string_view(error.what()).empty());
    }
  }));
}

}  // namespace
}  // namespace harrier::workflow
