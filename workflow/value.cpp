#include "workflow/value.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/text/text.hpp"
#include "base/text/unicode.hpp"
#include "workflow/lexical.hpp"

namespace harrier::workflow {
namespace {

constexpr std::size_t largest_scanned_object = 8;
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

template <typename T, typename Variant>
const T& shared_or_empty(const Variant& data) {
  static const T empty;
  const auto* shared = std::get_if<std::shared_ptr<const T>>(&data);
  return shared != nullptr ? **shared : empty;
}

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return static_cast<unsigned char>(c) < 0x80; });
}

bool equal_ignoring_case(std::string_view left, std::string_view right) {
  if (iequals(left, right)) return true;
  return !is_ascii(left) && !is_ascii(right) && to_upper_unicode(left) == to_upper_unicode(right);
}

double number_from_text(std::string_view text) {
  text = trim_blanks(text);
  if (text.empty()) return 0;
  if (const auto number = parse_decimal(text)) return *number;
  if (const auto number = parse_prefixed_integer(text)) return *number;
  const bool negative = text.front() == '-';
  if (negative || text.front() == '+') text.remove_prefix(1);
  if (iequals(text, "Infinity")) return negative ? -HUGE_VAL : HUGE_VAL;
  return not_a_number;
}

}  // namespace

Value::Value(std::string text) : data_(std::make_shared<const std::string>(std::move(text))) {}
Value::Value(std::string_view text) : Value(std::string(text)) {}
Value::Value(const char* text) : Value(std::string(text)) {}
Value::Value(Array items) : data_(std::make_shared<const Array>(std::move(items))) {}
Value::Value(Object members) : data_(std::make_shared<const Object>(std::move(members))) {}

bool Value::boolean() const {
  return is_boolean() && std::get<bool>(data_);
}

double Value::number() const {
  return is_number() ? std::get<double>(data_) : 0;
}

const std::string& Value::string() const {
  return shared_or_empty<std::string>(data_);
}

const Array& Value::array() const {
  return shared_or_empty<Array>(data_);
}

const Object& Value::object() const {
  return shared_or_empty<Object>(data_);
}

const Value& Value::operator[](std::string_view key) const {
  static const Value null;
  const Value* member = object().find(key);
  return member != nullptr ? *member : null;
}

Value Value::with(std::string_view key, Value member) const {
  Object copy = object();
  copy.set(key, std::move(member));
  return copy;
}

bool Value::truthy() const {
  switch (kind()) {
    case Kind::null: return false;
    case Kind::boolean: return boolean();
    case Kind::number: return number() != 0 && !std::isnan(number());
    case Kind::string: return !string().empty();
    default: return true;
  }
}

double Value::to_number() const {
  switch (kind()) {
    case Kind::null: return 0;
    case Kind::boolean: return boolean() ? 1 : 0;
    case Kind::number: return number();
    case Kind::string: return number_from_text(string());
    default: return not_a_number;
  }
}

std::string Value::to_string() const {
  switch (kind()) {
    case Kind::null: return "";
    case Kind::boolean: return boolean() ? "true" : "false";
    case Kind::number: return format_number(number());
    case Kind::string: return string();
    default: return std::string(kind_name(kind()));
  }
}

Object::Object(std::initializer_list<Member> members) {
  for (const auto& [key, value] : members) set(key, value);
}

void Object::set(std::string_view key, Value value) {
  const std::size_t position = position_of(key);
  if (position < members_.size()) {
    members_[position].second = std::move(value);
    return;
  }
  members_.emplace_back(std::string(key), std::move(value));
  if (index_.empty()) {
    build_index();
  } else {
    index_.emplace(folded(members_.back().first), position);
  }
}

void Object::erase(std::string_view key) {
  const std::size_t position = position_of(key);
  if (position == members_.size()) return;
  members_.erase(members_.begin() + static_cast<std::ptrdiff_t>(position));
  index_.clear();
  build_index();
}

const Value* Object::find(std::string_view key) const {
  const std::size_t position = position_of(key);
  return position < members_.size() ? &members_[position].second : nullptr;
}

std::string Object::folded(std::string_view key) const {
  return keys_ == Keys::ignore_case ? to_upper_unicode(key) : std::string(key);
}

std::size_t Object::position_of(std::string_view key) const {
  if (!index_.empty()) {
    const auto found = index_.find(folded(key));
    return found != index_.end() ? found->second : members_.size();
  }
  const auto found = std::ranges::find_if(members_, [&](const Member& member) {
    return keys_ == Keys::ignore_case ? equal_ignoring_case(member.first, key) : member.first == key;
  });
  return static_cast<std::size_t>(found - members_.begin());
}

void Object::build_index() {
  if (members_.size() <= largest_scanned_object) return;
  for (std::size_t position = 0; position < members_.size(); ++position) {
    index_.emplace(folded(members_[position].first), position);
  }
}

bool loosely_equal(const Value& left, const Value& right) {
  if (left.is_string() && right.is_string()) return equal_ignoring_case(left.string(), right.string());
  if (left.is_array() && right.is_array()) return &left.array() == &right.array();
  if (left.is_object() && right.is_object()) return &left.object() == &right.object();
  return left.to_number() == right.to_number();
}

bool loosely_less(const Value& left, const Value& right) {
  if (left.is_string() && right.is_string()) return to_upper_unicode(left.string()) < to_upper_unicode(right.string());
  return left.to_number() < right.to_number();
}

std::string_view kind_name(Value::Kind kind) {
  static constexpr std::string_view names[] = {"Null", "Boolean", "Number", "String", "Array", "Object"};
  return names[static_cast<std::size_t>(kind)];
}

std::string format_number(double number) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number < 0 ? "-Infinity" : "Infinity";
  return fmt::format("{:.15G}", number);
}

}  // namespace harrier::workflow
