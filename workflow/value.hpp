#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

namespace harrier::workflow {

class Object;
class Value;
using Array = std::vector<Value>;

/// What expressions compute with. Strings and collections are immutable and shared, so a copy costs one pointer.
class Value {
 public:
  enum class Kind { null, boolean, number, string, array, object };

  Value() = default;
  Value(std::nullptr_t) {}
  Value(bool boolean) : data_(boolean) {}
  Value(double number) : data_(number) {}
  Value(int number) : data_(static_cast<double>(number)) {}
  Value(std::string text);
  Value(std::string_view text);
  Value(const char* text);
  Value(Array items);
  Value(Object members);

  Kind kind() const { return static_cast<Kind>(data_.index()); }
  bool is_null() const { return kind() == Kind::null; }
  bool is_boolean() const { return kind() == Kind::boolean; }
  bool is_number() const { return kind() == Kind::number; }
  bool is_string() const { return kind() == Kind::string; }
  bool is_array() const { return kind() == Kind::array; }
  bool is_object() const { return kind() == Kind::object; }
  bool is_primitive() const { return kind() < Kind::array; }

  /// The payload, with no coercion: a value of another kind gives false, 0 or something empty.
  bool boolean() const;
  double number() const;
  const std::string& string() const;
  const Array& array() const;
  const Object& object() const;

  /// The member `key` of an object; null if there is none, or if this is no object.
  const Value& operator[](std::string_view key) const;
  /// A copy of this object (an empty one, if this is none) with one member set. Takes time in step with its size.
  Value with(std::string_view key, Value member) const;

  /// The coercions of the expression language.
  bool truthy() const;
  double to_number() const;
  std::string to_string() const;

 private:
  std::variant<std::monostate, bool, double, std::shared_ptr<const std::string>, std::shared_ptr<const Array>,
               std::shared_ptr<const Object>>
      data_;
};

/// Members in insertion order. Build one, then move it into a Value: `Value(Object{{"os", "Linux"}})`.
class Object {
 public:
  enum class Keys { ignore_case, case_sensitive };
  using Member = std::pair<std::string, Value>;

  Object() = default;
  explicit Object(Keys keys) : keys_(keys) {}
  Object(std::initializer_list<Member> members);

  /// Replaces a member in place, keeping the first spelling of its key, or appends one.
  void set(std::string_view key, Value value);
  void erase(std::string_view key);
  const Value* find(std::string_view key) const;

  Keys keys() const { return keys_; }
  std::size_t size() const { return members_.size(); }
  bool empty() const { return members_.empty(); }
  auto begin() const { return members_.begin(); }
  auto end() const { return members_.end(); }

 private:
  std::string folded(std::string_view key) const;
  std::size_t position_of(std::string_view key) const;
  void build_index();

  Keys keys_ = Keys::ignore_case;
  std::vector<Member> members_;
  /// Empty while the object is small enough to scan.
  std::unordered_map<std::string, std::size_t> index_;
};

/// An object of strings from any range of pairs of strings.
template <typename Pairs>
Value object_of_strings(const Pairs& pairs, Object::Keys keys = Object::Keys::ignore_case) {
  Object object(keys);
  for (const auto& [key, text] : pairs) object.set(key, Value(text));
  return object;
}

/// The language's `==` and `<`: strings ignore case, unlike primitives compare as numbers, collections by identity.
bool loosely_equal(const Value& left, const Value& right);
bool loosely_less(const Value& left, const Value& right);

/// "Null", "Boolean", "Number", "String", "Array" or "Object".
std::string_view kind_name(Value::Kind kind);
/// 15 significant digits, in exponent form from 1E+15 up and from 1E-05 down.
std::string format_number(double number);

enum class JsonLayout { indented, compact };
/// `indented` is the layout of toJSON().
std::string to_json(const Value& value, JsonLayout layout = JsonLayout::indented);
/// Reads JSON as leniently as fromJSON() does: comments, single quotes, bare keys, trailing commas. Throws Error.
Value from_json(std::string_view text);

}  // namespace harrier::workflow
