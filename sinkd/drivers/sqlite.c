/* An SQLite file inside sinkd.directories, which other programs may have open too. */
#include <sqlite3.h>

#include "common/clock.h"
#include "sinkd/confine.h"
#include "sinkd/sql/driver.h"

enum { STEPS_BETWEEN_LOOKS = 10000 };

struct file {
    sqlite3 *db;
    int64_t timeout_ms, deadline;
};

/* One code stands for all faults in a statement, so only the message tells those of a column. */
static bool fail(sqlite3 *db, struct error *err)
{
    static const struct sql_code_range codes[] = {{SQLITE_TOOBIG, SQLITE_MISMATCH, SQL_BAD_ROW}, {0}};
    const char *message = sqlite3_errmsg(db);
    bool is_of_column = strstr(message, "has no column named") || strstr(message, "no such column") ||
                        strstr(message, "generated column");
    return error_set(err, is_of_column ? SQL_BAD_COLUMN : sql_blame_code(codes, sqlite3_errcode(db)) ?: SQL_REFUSED, "%s",
                     message);
}

static int bind_value(sqlite3_stmt *statement, int place, struct value value)
{
    if (value.type == VALUE_NULL)
        return sqlite3_bind_null(statement, place);
    if (value.type == VALUE_BOOL || value.type == VALUE_INT)
        return sqlite3_bind_int64(statement, place, value.type == VALUE_BOOL ? value.boolean : value.integer);
    if (value.type == VALUE_FLOAT)
        return sqlite3_bind_double(statement, place, value.real);
    if (value.type == VALUE_UINT) /* past its integers; a text column keeps the digits */
        return sqlite3_bind_text(statement, place, sqlite3_mprintf("%llu", value.large), -1, sqlite3_free);
    return bytes_are_utf8(value_bytes(value))
               ? sqlite3_bind_text(statement, place, value.chars, (int)value.len, SQLITE_STATIC)
               : sqlite3_bind_blob(statement, place, value.chars, (int)value.len, SQLITE_STATIC);
}

static struct value read_cell(sqlite3_stmt *statement, int column)
{
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_INTEGER)
        return value_int(sqlite3_column_int64(statement, column));
    if (type == SQLITE_FLOAT)
        return value_float(sqlite3_column_double(statement, column));
    const char *data = sqlite3_column_blob(statement, column);
    return type == SQLITE_NULL
               ? NULL_VALUE
               : value_string((struct bytes){data, (size_t)sqlite3_column_bytes(statement, column)});
}

static bool run_row(sqlite3_stmt *statement, const struct sql_request *request, size_t row, struct error *err)
{
    size_t width = request->statement->width;
    int status = sqlite3_reset(statement);
    for (size_t i = 0; status == SQLITE_OK && i < width; i++)
        status = bind_value(statement, (int)i + 1, request->values[row * width + i]);
    while ((status == SQLITE_OK || status == SQLITE_ROW) &&
           (status = sqlite3_step(statement)) == SQLITE_ROW) {
        for (int i = 0; request->found && i < sqlite3_column_count(statement); i++)
            sql_result_add(request->found, sqlite3_column_name(statement, i), read_cell(statement, i));
        if (request->found && !sql_result_end_row(request->found, err))
            return false;
    }
    if (status == SQLITE_DONE)
        return true;
    fail(sqlite3_db_handle(statement), err);
    if (status == SQLITE_ERROR && err->code == SQL_REFUSED) /* such as malformed JSON */
        err->code = SQL_UNSURE;
    return false;
}

static bool run_rows(struct file *file, struct sql_request *request, size_t rows, struct error *err)
{
    struct sql_request one = *request;
    SCOPED(buffer) text = {0};
    sqlite3_stmt *statement;
    sql_write(&text, &one, 1, SIZE_MAX, sql_add_question_mark, NULL);
    file->deadline = clock_steady() + file->timeout_ms;
    bool is_good = sqlite3_prepare_v2(file->db, buffer_text(&text), -1, &statement, NULL) == SQLITE_OK ||
                   fail(file->db, err);
    for (size_t row = 0; is_good && row < rows; row++) {
        file->deadline = clock_steady() + file->timeout_ms;
        is_good = run_row(statement, request, row, err);
    }
    request->matched = sqlite3_changes(file->db);
    sqlite3_finalize(statement);
    return is_good;
}

static bool run(void *session, struct sql_request *request, struct error *err)
{
    return run_rows(session, request, request->rows, err);
}

static bool check(void *session, struct sql_request *request, struct error *err)
{
    return run_rows(session, request, 0, err);
}

static bool execute(struct file *file, const char *command, struct error *err)
{
    file->deadline = clock_steady() + file->timeout_ms;
    return sqlite3_exec(file->db, command, NULL, NULL, NULL) == SQLITE_OK || fail(file->db, err);
}

static bool step(void *session, const struct sql_database *database, enum sql_step which, struct error *err)
{
    (void)database;
    static const char *const commands[] = {"BEGIN IMMEDIATE", "COMMIT", "ROLLBACK"};
    return execute(session, commands[which], err);
}

static int is_overdue(void *file)
{
    return clock_steady() > ((struct file *)file)->deadline;
}

/* Either could reach a file outside the directories. */
static int authorize(void *context, int action, const char *a, const char *b, const char *c, const char *d)
{
    (void)context, (void)a, (void)b, (void)c, (void)d;
    return action == SQLITE_ATTACH || action == SQLITE_PRAGMA ? SQLITE_DENY : SQLITE_OK;
}

static void hang_up(void *session)
{
    sqlite3_close(((struct file *)session)->db);
    free(session);
}

static bool open_file(struct file *file, const char *path, struct error *err)
{
    if (sqlite3_open_v2(path, &file->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOFOLLOW | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK)
        return fail(file->db, err);
    sqlite3_busy_timeout(file->db, (int)file->timeout_ms);
    sqlite3_progress_handler(file->db, STEPS_BETWEEN_LOOKS, is_overdue, file);
    sqlite3_db_config(file->db, SQLITE_DBCONFIG_DQS_DML, 0, NULL); /* or an unknown column is a string */
    sqlite3_db_config(file->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(file->db, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, NULL);
    return execute(file, "PRAGMA synchronous = EXTRA", err) &&
           sqlite3_set_authorizer(file->db, authorize, NULL) == SQLITE_OK;
}

static void *connect_to(const struct sql_database *database, struct error *err)
{
    SCOPED(arena) arena = {0};
    const char *path = confine_path(&arena, database->login.config.database, err);
    if (!path)
        return NULL;
    struct file *file = NEW(file);
    file->timeout_ms = database->login.config.request_timeout.ms;
    if (open_file(file, path, err))
        return file;
    error_prefix(err, "%s", path);
    hang_up(file);
    return NULL;
}

static const struct sql_backend backend = {
    connect_to,
    hang_up,
    step,
    run,
    check,
    .ping = "SELECT count(*) FROM sqlite_schema",
    .empty_row = "DEFAULT VALUES",
};

SQL_DRIVER(sqlite, backend);
