#include "workflow/triggers.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text/text.hpp"
#include "base/text/unicode.hpp"
#include "workflow/shape.hpp"

namespace harrier::workflow {
namespace {

using namespace shapes;

constexpr std::size_t max_dispatch_inputs = 25;

Shape call_shape() {
  const Shape input = record({{"description", string()},
                              {"type", choice("string boolean number"), required},
                              {"required", boolean()},
                              {"default", (string() | boolean() | number()).allowing("github inputs vars")}});
  const Shape secret = null() | record({{"description", string()}, {"required", boolean()}});
  const Shape output =
      record({{"description", string()}, {"value", string().allowing("github inputs vars jobs"), required}});
  return null() |
         record({{"inputs", mapping_of(input)}, {"secrets", mapping_of(secret)}, {"outputs", mapping_of(output)}});
}

Shape dispatch_shape() {
  const Shape input = record({{"description", string()},
                              {"type", null() | choice("string boolean number choice environment")},
                              {"required", null() | boolean() | choice("true false")},
                              {"default", null() | string() | boolean() | number()},
                              {"options", null() | sequence_of(string())}});
  return null() | record({{"inputs", null() | mapping_of(null() | input)}}).with_other_keys(anything());
}

struct CronField {
  int lowest;
  int highest;
  std::string_view names;

  bool accepts_value(std::string_view text) const {
    if (text.size() == 3 && contains(names, fmt::format(" {} ", to_lower(text)))) return true;
    const auto number = parse_integer(text);
    return number && *number >= lowest && *number <= highest;
  }

  bool accepts(std::string_view field) const {
    return std::ranges::all_of(split(field, ','), [&](std::string_view part) {
      if (const auto stepped = split_once(part, "/")) {
        if (parse_integer(stepped->second).value_or(0) < 1) return false;
        part = stepped->first;
      }
      if (const auto range = split_once(part, "-")) return accepts_value(range->first) && accepts_value(range->second);
      return part == "*" || part == "?" || accepts_value(part);
    });
  }
};

bool is_valid_cron(std::string_view text) {
  static constexpr CronField fields[] = {{0, 59},
                                         {0, 23},
                                         {1, 31},
                                         {1, 12, " jan feb mar apr may jun jul aug sep oct nov dec "},
                                         {0, 7, " sun mon tue wed thu fri sat "}};
  return std::ranges::equal(fields, split_list(text, " \t"),
                            [](const CronField& field, const std::string& part) { return field.accepts(part); });
}

std::vector<Input> read_inputs(const Token& mapping) {
  std::vector<Input> inputs;
  for (const auto& [name, definition] : mapping.entries()) {
    Input input{.name = name.text(),
                .required = definition["required"].value().to_string() == "true",
                .default_value = definition["default"]};
    const std::string& type = definition["type"].text();
    if (type == "boolean") input.type = Input::Type::boolean;
    if (type == "number") input.type = Input::Type::number;
    if (type == "choice") input.type = Input::Type::choice;
    for (const Token& option : definition["options"].items()) input.options.push_back(option.text());
    inputs.push_back(std::move(input));
  }
  return inputs;
}

void read_call(const Token& call, Triggers& triggers) {
  triggers.call_inputs = read_inputs(call["inputs"]);
  for (const auto& [name, definition] : call["secrets"].entries()) {
    triggers.call_secrets.push_back({name.text(), definition["required"].value().boolean()});
  }
  Token::Entries outputs;
  for (const auto& [name, definition] : call["outputs"].entries()) outputs.emplace_back(name, definition["value"]);
  triggers.call_outputs = Token::mapping(std::move(outputs), call.position());
}

/// GitHub ignores filters that it does not know, so only what is plainly misplaced is refused.
void check_filters(const Token& event, const Token& filters, Problems& problems) {
  for (const auto& [key, value] : filters.entries()) {
    if (key.text() != "inputs") continue;
    problems.add(key.position(), "Unexpected value 'inputs'",
                 fmt::format("'{}' takes no inputs, so move them under 'workflow_dispatch'", event.text()));
  }
}

}  // namespace

const std::vector<std::string>& known_events() {
  static const std::vector<std::string> events = split_list(
      "branch_protection_rule check_run check_suite create delete deployment deployment_status discussion "
      "discussion_comment fork gollum image_version issue_comment issues label merge_group milestone page_build "
      "project project_card project_column public pull_request pull_request_comment pull_request_review "
      "pull_request_review_comment pull_request_target push registry_package release repository_dispatch schedule "
      "status watch workflow_call workflow_dispatch workflow_run",
      " ");
  return events;
}

bool Triggers::has(std::string_view event) const {
  return std::ranges::find(events, event) != events.end();
}

Shape triggers_shape() {
  const Shape schedule =
      sequence_of(record({{"cron", non_empty_string(), required}, {"timezone", non_empty_string()}}));
  return non_empty_string() | sequence_of(non_empty_string()) |
         record({{"workflow_call", call_shape()}, {"workflow_dispatch", dispatch_shape()}, {"schedule", schedule}})
             .with_other_keys(anything());
}

Triggers read_triggers(const Token& on, Problems& problems) {
  Triggers triggers;
  const auto add_event = [&](const Token& event) {
    if (problems.full()) return;
    if (std::ranges::find(known_events(), event.text()) == known_events().end()) {
      problems.add(event.position(), fmt::format("'{}' is not a valid event name", event.text()),
                   fmt::format("the nearest known event is '{}'",
                               nearest_word(utf16_prefix(event.text(), 100), known_events())));
    } else if (!triggers.has(event.text())) {
      triggers.events.push_back(event.text());
    }
  };
  if (on.is_string()) add_event(on);
  for (const Token& event : on.items()) add_event(event);
  for (const auto& [event, settings] : on.entries()) {
    add_event(event);
    if (event.text() == "workflow_call") {
      read_call(settings, triggers);
    } else if (event.text() == "workflow_dispatch") {
      triggers.dispatch_inputs = read_inputs(settings["inputs"]);
    } else {
      check_filters(event, settings, problems);
    }
  }
  for (const Token& entry : on["schedule"].items()) {
    if (is_valid_cron(entry["cron"].text())) continue;
    problems.add(entry["cron"].position(), fmt::format("Invalid cron expression '{}'", entry["cron"].text()),
                 "write five fields: minute, hour, day, month and weekday");
  }
  if (triggers.dispatch_inputs.size() > max_dispatch_inputs) {
    problems.add(on["workflow_dispatch"]["inputs"].position(),
                 fmt::format("'workflow_dispatch' has {} inputs", triggers.dispatch_inputs.size()),
                 fmt::format("it may have {}", max_dispatch_inputs));
  }
  if (!on.is_string() && on.items().empty() && on.entries().empty()) {
    problems.add(on.position(), "No event triggers defined in 'on'", "name one, such as 'push'");
  }
  return triggers;
}

Shape input_shape(Input::Type type) {
  return type == Input::Type::boolean ? boolean() : type == Input::Type::number ? number() : string();
}

}  // namespace harrier::workflow
