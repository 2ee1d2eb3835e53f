#include "workflow/template.hpp"

#include "tests/support/harness.hpp"
#include "workflow/action_manifest.hpp"
#include "workflow/shape.hpp"
#include "workflow/yaml.hpp"

namespace harrier::workflow {
namespace {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;
using ::testing::Pair;

Token token_of(std::string_view yaml) {
  return read_template(read_yaml(yaml, "f.yml"), shapes::anything().allowing("x steps"));
}

std::string json_of(std::string_view yaml) {
  const Scope scope{.contexts = {{"x", from_json("{n: 3, list: [1, 2], map: {k: 'v'}, code: '${{ x }}'}")}}};
  return to_json(evaluate(token_of(yaml), scope), JsonLayout::compact);
}

std::string as_utf16(std::string_view ascii) {
  std::string bytes = "\xFF\xFE";
  for (const char c : ascii) bytes += {c, '\0'};
  return bytes;
}

TEST(Yaml, TypesAndEvaluates) {
  const std::pair<std::string, const char*> cases[] = {
      {"[3.10, '3.10', 010, 0x1F, 0o17, 1e3, .5, -.inf, 1_000, 3.10.0]",
       R"([3.1,"3.10",10,31,15,1000,0.5,-Infinity,"1_000","3.10.0"])"},
      {"[True, FALSE, tRUE, yes, on, ~, Null, 2024-01-02, !!str 1, !!float 1]",
       R"([true,false,"tRUE","yes","on",null,null,"2024-01-02","1",1])"},
      {"a: &x [1]\nb: *x\n<<: {c: 1}", R"({"a":[1],"b":[1],"<<":{"c":1}})"},
      {"a: \x1b[31m\x7f", "{\"a\":\"\\u001b[31m\x7f\"}"},
      {"\xEF\xBB\xBF"
       "a: |\r\n  one\r\n  two\r\n",
       R"({"a":"one\ntwo\n"})"},
      {as_utf16("a: 1\r\n"), R"({"a":1})"},
      {"a: 1 # caf\xE9", R"({"a":1})"},
      {R"(["it\'s", "\\'", '\', x\'y])", R"(["it's","\\'","\\","x\\'y"])"},
      {"${{ x.n }}", "3"},
      {"${{ x.map }}", R"({"k":"v"})"},
      {"it's {${{ x.n }}} ${{ '}}' }}", R"("it's {3} }}")"},
      {"${{ x.code }}", R"("${{ x }}")"},
      {"- 0\n- ${{ x.list }}\n- [9]", "[0,1,2,[9]]"},
      {"${{ insert }}: ${{ x.map }}\n${{ x.n }}: 1", R"({"k":"v","3":1})"},
  };
  for (const auto& [yaml, expected] : cases) EXPECT_EQ(json_of(yaml), expected) << yaml;
}

TEST(Yaml, RefusesWithAPosition) {
  std::string bomb = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int n = 1; n < 12; ++n)
    bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", n, n - 1);
  const std::pair<std::string, const char*> cases[] = {
      {"# nothing\n", "f.yml (Line: 1, Col: 1): The file is empty"},
      {"a: 1\n---\nb: 2", "(Line: 2, Col: 1): The file holds more than one YAML document"},
      {"a: b: c", "(Line: 1, Col: 5): Invalid YAML: mapping values are not allowed"},
      {std::string("a: 1\nb: \0", 9), "(Line: 2, Col: 4): Invalid YAML: control characters"},
      {"a: caf\xE9", "(Line: 1, Col: 4): This text is not UTF-8"},
      {"a: {{ x }}", "(Line: 1, Col: 5): A key must be a string"},
      {"a: !cancelled()", "Unexpected tag '!cancelled()'"},
      {"a: !!int x", "The value 'x' is invalid for the type"},
      {"a: 0x100000000", "The value '0x100000000' is invalid for the type"},
      {"a: &a [*a]", "(Line: 1, Col: 8): Unknown anchor 'a'"},
      {"a: 1\nA: 2", "(Line: 2, Col: 1): 'A' is already defined"},
      {"k: 1\n${{ insert }}: ${{ x.map }}", "'k' is already defined"},
      {"a: ${{ x", "The expression is not closed"},
      {"a: ${{ }}", "An expression was expected"},
      {"a: ${{ fromJSON('{') }}", "(Line: 1, Col: 4): Error parsing fromJson"},
      {"a: ${{ x }}" + std::string(max_expression_length, 'x'), "Exceeded max expression length"},
      {bomb, "Maximum YAML nodes exceeded"},
      {"a: &a " + std::string(900'000, 'x') + "\nb: [*a,*a,*a,*a,*a,*a,*a,*a,*a,*a,*a]",
       "Maximum object size exceeded"},
      {std::string(51, '[') + std::string(51, ']'), "(Line: 1, Col: 51): Maximum object depth exceeded"},
      {"a: &a " + std::string(49, '[') + std::string(49, ']') + "\nb: [*a]", "(Line: 2, Col: 5): Maximum object depth"},
      {std::string(max_yaml_file_length + 1, '#'), "The maximum file size of 1048576 characters"},
  };
  for (const auto& [text, expected] : cases) {
    const std::string& yaml = text;
    EXPECT_THAT(error_of([&] { json_of(yaml); }), HasSubstr(expected)) << yaml.substr(0, 60);
  }
}

TEST(Template, ConvertsOnlyToStrings) {
  const Scope scope{.contexts = {{"x", from_json("{text: 'true', list: []}")}}};
  EXPECT_THAT(evaluate_string_map(token_of("b: 1.50\na: ${{ x.none }}"), scope),
              ElementsAre(Pair("b", "1.5"), Pair("a", "")));
  EXPECT_THAT(evaluate_strings(token_of("[true, '']"), scope), ElementsAre("true", ""));
  EXPECT_TRUE(evaluate_boolean(Token(), scope, true));
  EXPECT_TRUE(evaluate_boolean(token_of("${{ fromJSON(x.text) }}"), scope));
  EXPECT_EQ(error_of([&] { evaluate_boolean(token_of("${{ x.text }}"), scope); }),
            "The template is not valid. f.yml (Line: 1, Col: 1): Unexpected value 'true'");
  EXPECT_THAT(error_of([&] { evaluate_number(token_of("'5'"), scope); }), HasSubstr("Unexpected value '5'"));
  EXPECT_THAT(error_of([&] { evaluate_string(token_of("${{ x.list }}"), scope); }),
              HasSubstr("A sequence was not expected"));
  EXPECT_THAT(error_of([&] { evaluate_string_map(token_of("a: ${{ x }}"), scope); }),
              HasSubstr("A mapping was not expected"));
}

TEST(Template, ShowsProblemsOnOneHarmlessLine) {
  const Problem problem{{std::make_shared<const std::string>("f.yml"), 3, 7}, "Bad 'a\n\x1b[2J'.", "mend it"};
  EXPECT_EQ(problem.command_line_text(), "f.yml:3:7: Bad 'a  [2J'; mend it");
}

std::vector<Step> composite_steps(std::string_view steps) {
  const std::string text = fmt::format("runs:\n  using: Composite\n  steps: [{}]", steps);
  return std::get<CompositeAction>(parse_action_manifest(text, "action.yml").runs).steps;
}

TEST(Step, HasTheOfficialIdAndName) {
  const std::vector<Step> steps = composite_steps(R"(
    {run: "\n echo ${{ github.sha }}\nmore", shell: sh}, {run: "a ${{ steps.a.b || 'x' }} {}", shell: sh, if: vars.X},
    {uses: a/b.c/d@v1}, {uses: ./x}, {uses: $/y}, {uses: 'docker://alpine:3'}, {uses: ./x, id: mine, name: Named})");
  const Scope scope{.contexts = {{"github", Object{{"sha", "abc"}}}}};
  std::vector<std::string> shown;
  for (const Step& step : steps) {
    const StepName name = step_display_name(step, scope);
    shown.push_back(fmt::format("{}: {}{}", step.context_name, name.text, name.is_final ? "" : " (for now)"));
  }
  EXPECT_THAT(shown, ElementsAre("__run: Run echo abc", "__run_2: Run a ${{ steps.a.b || 'x' }} {} (for now)",
                                 "__a_b_c: Run a/b.c/d@v1", "__self: Run ./x", "__selfRepository: Run y",
                                 "__alpine_3: Run alpine:3", "mine: Named"));
  EXPECT_EQ(steps[1].condition, "success() && (vars.X)");
}

TEST(ActionManifest, ReadsNodeAndDockerActions) {
  const ActionManifest node = parse_action_manifest(R"(
branding: {icon: x}
inputs:
  token: {default: '${{ github.token }}', required: maybe}
  old: {deprecationMessage: gone}
  depth: {default: 1.0}
runs: {using: NODE20, main: a.js, post: b.js, post-if: success()}
)",
                                                    "action.yml");
  ASSERT_EQ(node.inputs.size(), 3U);
  EXPECT_TRUE(node.inputs[0].default_value.is_expression());
  EXPECT_EQ(node.inputs[1].deprecation_message, "gone");
  EXPECT_EQ(node.inputs[2].default_value.text(), "1");
  const auto& runs = std::get<NodeAction>(node.runs);
  EXPECT_THAT((std::vector{runs.version, runs.main, runs.pre, runs.pre_if, runs.post, runs.post_if}),
              ElementsAre("node20", "a.js", "", "always()", "b.js", "success()"));

  const auto docker = std::get<DockerAction>(
      parse_action_manifest("runs: {using: docker, image: Dockerfile, args: ['${{ inputs.a }}', 2]}", "action.yml")
          .runs);
  EXPECT_THAT(evaluate_strings(docker.args, {.contexts = {{"inputs", Object()}}}), ElementsAre("", "2"));
  EXPECT_EQ(std::get<PluginAction>(parse_action_manifest("runs: {plugin: checkout}", "action.yml").runs).name,
            "checkout");
}

TEST(ActionManifest, RefusesWhatTheOfficialRunnerDoes) {
  const std::pair<const char*, const char*> cases[] = {
      {"name: x", "Top level 'runs:' section is required for action.yml"},
      {"runs: {using: node22, main: a}", "(Line: 1, Col: 15): 'using: node22' is not supported"},
      {"runs: {main: a}", "Missing 'using' value"},
      {"runs: {using: node20, pre: a}", "there is not an entry JavaScript file provided in action.yml"},
      {"runs: {using: node20, main: a, image: b}", "(Line: 1, Col: 32): Unexpected value 'image'"},
      {"name: &n x\nruns: {plugin: a}", "Anchors are not currently supported. Remove the anchor 'n'"},
      {"inputs: {a: {description: '${{ github.sha }}'}}", "Unrecognized named-value: 'github'"},
      {"outputs: {a: {required: true}}", "Unexpected value 'required'"},
      {"runs: {using: composite, steps: [{run: a}]}", "Required property is missing: shell"},
      {"runs: {using: composite, steps: [{uses: ./a, timeout-minutes: 1}]}", "Unexpected value 'timeout-minutes'"},
      {"runs: {using: composite, steps: [{uses: ./a, if: '${{ vars.X }}'}]}", "Unrecognized named-value: 'vars'"},
      {"runs: {using: composite, steps: [{uses: a@v1}]}", "Expected format {org}/{repo}[/path]@ref. Actual 'a@v1'"},
  };
  for (const auto& [text, expected] : cases) {
    const char* yaml = text;
    EXPECT_THAT(error_of([&] { parse_action_manifest(yaml, "action.yml"); }), HasSubstr(expected)) << yaml;
  }
}

}  // namespace
}  // namespace harrier::workflow
