#include "daemon/history/database.hpp"

#include <sqlite3.h>

#include "daemon/state/state_folder.hpp"

namespace harrier::daemon {

void Rows::Finalize::operator()(sqlite3_stmt* statement) const {
  sqlite3_finalize(statement);
}

bool Rows::next() {
  const int code = sqlite3_step(statement_.get());
  database_->check(code);
  return code == SQLITE_ROW;
}

std::int64_t Rows::integer(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

double Rows::real(int column) const {
  return sqlite3_column_double(statement_.get(), column);
}

std::string Rows::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return bytes == nullptr ? std::string() : std::string(bytes, sqlite3_column_bytes(statement_.get(), column));
}

void Database::Close::operator()(sqlite3* connection) const {
  sqlite3_close_v2(connection);
}

Database::Database(fs::path file, bool may_create) : file_(std::move(file)) {
  constexpr int patience_ms = 3000;
  sqlite3* opened = nullptr;
  // A reader writes too, when it undoes what a crash left half done.
  const int code =
      sqlite3_open_v2(file_.string().c_str(), &opened,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (may_create ? SQLITE_OPEN_CREATE : 0), nullptr);
  connection_.reset(opened);
  check(code);
  sqlite3_busy_timeout(opened, patience_ms);
  // The daemon's allocator keeps what a query has taken.
  run_script("PRAGMA cache_size = -256");
}

void Database::check(int code) const {
  if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return;
  const std::string why = sqlite3_errmsg(connection_.get());
  // The statements are fixed, so a plain error means that a table is missing.
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
    throw DamagedFile(file_, " (" + why + ")");
  throw Error("cannot use {}: {}", file_.string(), why);
}

Rows Database::query(std::string_view sql, const std::vector<SqlValue>& values) const {
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()), &statement, nullptr));
  Rows rows(this, statement);
  for (int place = 1; const SqlValue& value : values) {
    if (const auto* text = std::get_if<std::string>(&value)) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): SQLite's own macro.
      check(sqlite3_bind_text(statement, place++, text->data(), static_cast<int>(text->size()), SQLITE_TRANSIENT));
    } else if (const auto* real = std::get_if<double>(&value)) {
      check(sqlite3_bind_double(statement, place++, *real));
    } else {
      check(sqlite3_bind_int64(statement, place++, std::get<std::int64_t>(value)));
    }
  }
  return rows;
}

int Database::change(std::string_view sql, const std::vector<SqlValue>& values) const {
  query(sql, values).next();
  return sqlite3_changes(connection_.get());
}

void Database::run_script(const char* sql) const {
  check(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr));
}

std::int64_t Database::number(std::string_view sql, const std::vector<SqlValue>& values) const {
  Rows rows = query(sql, values);
  return rows.next() ? rows.integer(0) : 0;
}

}  // namespace harrier::daemon
