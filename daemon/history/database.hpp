#pragma once

#include <memory>
#include <string_view>
#include <variant>
#include <vector>

#include "base/os/files.hpp"

struct sqlite3;
struct sqlite3_stmt;

// SQLite. Every call blocks, and throws an Error that names the file: a DamagedFile if that is the cause.
namespace harrier::daemon {

/// Text only ever reaches SQL as one of these.
using SqlValue = std::variant<std::int64_t, double, std::string>;

class Database;

class Rows {
 public:
  bool next();
  std::int64_t integer(int column) const;
  double real(int column) const;
  std::string text(int column) const;

 private:
  friend class Database;
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const;
  };

  Rows(const Database* database, sqlite3_stmt* statement) : database_(database), statement_(statement) {}

  const Database* database_;
  std::unique_ptr<sqlite3_stmt, Finalize> statement_;
};

class Database {
 public:
  /// A transaction that is not committed ends with it.
  Database(fs::path file, bool may_create);
  Database(const Database&) = delete;

  Rows query(std::string_view sql, const std::vector<SqlValue>& values = {}) const;
  /// For one statement. Returns how many rows it has changed.
  int change(std::string_view sql, const std::vector<SqlValue>& values = {}) const;
  void run_script(const char* sql) const;
  /// The first column of the first row, or zero.
  std::int64_t number(std::string_view sql, const std::vector<SqlValue>& values = {}) const;

 private:
  friend class Rows;
  struct Close {
    void operator()(sqlite3* connection) const;
  };

  void check(int code) const;

  fs::path file_;
  std::unique_ptr<sqlite3, Close> connection_;
};

}  // namespace harrier::daemon
