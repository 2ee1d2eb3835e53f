#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "workflow/expression.hpp"
#include "workflow/value.hpp"

namespace harrier::workflow {

/// Where a token was written. Lines and columns count from 1; 0, and a null file, mean unknown.
struct Position {
  /// Shared by all tokens of a file.
  std::shared_ptr<const std::string> file;
  int line = 0;
  int column = 0;

  std::string_view file_name() const { return file ? std::string_view(*file) : std::string_view(); }
};

/// A piece of a workflow or action file whose expressions are not yet evaluated: GitHub's TemplateToken.
/// Immutable and cheap to copy. A key that is absent is a null token.
class Token {
 public:
  /// The numbers are those of the wire.
  enum class Kind {
    string = 0,
    sequence = 1,
    mapping = 2,
    expression = 3,
    insert = 4,
    boolean = 5,
    number = 6,
    null = 7
  };
  using Items = std::vector<Token>;
  using Entries = std::vector<std::pair<Token, Token>>;

  Token() = default;
  /// A null, boolean, number or string; a collection becomes a sequence or mapping of literals.
  static Token literal(const Value& value, Position position = {});
  /// `text` is without its `${{ }}`.
  static Token expression(std::string text, Position position = {});
  /// The mapping key `${{ insert }}`.
  static Token insert(Position position = {});
  static Token sequence(Items items, Position position = {});
  static Token mapping(Entries entries, Position position = {});

  Kind kind() const { return kind_; }
  bool is_null() const { return kind_ == Kind::null; }
  bool is_string() const { return kind_ == Kind::string; }
  bool is_expression() const { return kind_ == Kind::expression; }
  bool is_sequence() const { return kind_ == Kind::sequence; }
  bool is_mapping() const { return kind_ == Kind::mapping; }
  /// A null, boolean, number or string.
  bool is_literal() const { return kind_ == Kind::string || kind_ >= Kind::boolean; }
  const Position& position() const { return position_; }

  /// The payload; a token of another kind gives something empty.
  const Value& value() const { return value_; }
  /// Of a string, or of an expression.
  const std::string& text() const { return value_.string(); }
  const Items& items() const;
  const Entries& entries() const;
  /// What a mapping has under the literal key `key`, ignoring case; a null token if nothing.
  const Token& operator[](std::string_view key) const;
  bool has(std::string_view key) const;
  /// For many look-ups: the two above scan the mapping.
  IgnoreCaseMap<Token> by_key() const;

 private:
  Token(Kind kind, Position position) : kind_(kind), position_(std::move(position)) {}

  Kind kind_ = Kind::null;
  Position position_;
  Value value_;
  std::shared_ptr<const Items> items_;
  std::shared_ptr<const Entries> entries_;
};

/// One thing wrong with a file or a token.
struct Problem {
  Position position;
  /// In the official runner's words, where it has some.
  std::string cause;
  /// May be empty.
  std::string fix;

  /// "FILE (Line: 1, Col: 2): cause", as in a job's log.
  std::string runner_text() const;
  /// "FILE:1:2: cause; fix", as on a command line.
  std::string command_line_text() const;
};

/// what() is the official runner's "The template is not valid. ...", which lists every problem.
class TemplateError : public Error {
 public:
  explicit TemplateError(std::vector<Problem> problems);
  /// At least one and at most ten.
  const std::vector<Problem>& problems() const { return problems_; }
  /// One line for each problem.
  std::string command_line_text() const;

 private:
  std::vector<Problem> problems_;
};

using StringPairs = std::vector<std::pair<std::string, std::string>>;

// All of these throw TemplateError, also for an expression that names what `scope` lacks.

/// Whatever the token yields.
Value evaluate(const Token& token, const Scope& scope);
/// Primitives convert, null to the empty string; a collection is an error.
std::string evaluate_string(const Token& token, const Scope& scope);
/// A null token gives `fallback`. Nothing converts: a string is an error.
bool evaluate_boolean(const Token& token, const Scope& scope, bool fallback = false);
double evaluate_number(const Token& token, const Scope& scope, double fallback = 0);
/// A sequence of strings, such as a Docker action's `args`. A null token gives none.
std::vector<std::string> evaluate_strings(const Token& token, const Scope& scope);
/// A mapping of strings in file order, such as `env`, `with` or `outputs`. A null token gives none.
StringPairs evaluate_string_map(const Token& token, const Scope& scope);

/// Whether `scope` has every context and function that the token's expressions name.
bool can_evaluate(const Token& token, const Scope& scope);
bool has_expression(const Token& token);
/// The first line of a scalar as it was written, with each `${{ x }}` back in its place.
std::string display_text(const Token& token);

}  // namespace harrier::workflow
