/* Oracle, through unixODBC and the vendor's driver. A statement runs once, with an array for each value. */
#include "common/json.h"
#include "sinkd/sql/driver.h"
#include "sinkd/sql/odbc_link.h"

enum {
    MOST_ROWS = 1000,
    MOST_ARRAY_BYTES = 4 * MIB,
    LONGEST_SHORT_VALUE = 2000,
    INTEGER_DIGITS = 20,
    PIECE = 4096
};

struct execution {
    const struct odbc_link *link;
    struct sql_request *request;
    SQLHSTMT statement;
    struct arena arena;
};

static void execution_release(struct execution *execution)
{
    SQLFreeHandle(SQL_HANDLE_STMT, execution->statement);
    arena_release(&execution->arena);
}

static bool succeeded(const struct execution *execution, SQLRETURN status, struct error *err)
{
    return SQL_SUCCEEDED(status) || status == SQL_NO_DATA ||
           odbc_fail(execution->link, SQL_HANDLE_STMT, execution->statement, err);
}

/* One value of every row, all as wide as the widest. */
struct array {
    SQLSMALLINT c_type, sql_type;
    size_t item_size;
};

/* Integers go as digits, since Oracle's driver has no 64-bit type. */
static struct array plan_array(const struct sql_request *request, size_t column)
{
    struct array array = {SQL_C_WCHAR, SQL_WVARCHAR, 2 * sizeof(SQLWCHAR)};
    for (size_t row = 0; row < request->rows; row++) {
        struct value value = request->values[row * request->statement->width + column];
        bool is_long = value.len > LONGEST_SHORT_VALUE;
        if (value.type == VALUE_FLOAT)
            return (struct array){SQL_C_DOUBLE, SQL_DOUBLE, sizeof(double)};
        if (value.type != VALUE_STRING && value.type != VALUE_NULL)
            array = (struct array){SQL_C_CHAR, SQL_DECIMAL, INTEGER_DIGITS + 2};
        else if (value.type == VALUE_STRING && !bytes_are_utf8(value_bytes(value)))
            array =
                array.c_type == SQL_C_BINARY && array.item_size >= value.len
                    ? array
                    : (struct array){SQL_C_BINARY, is_long ? SQL_LONGVARBINARY : SQL_VARBINARY, value.len};
        else if (value.type == VALUE_STRING && (value.len + 1) * sizeof(SQLWCHAR) > array.item_size)
            array = (struct array){SQL_C_WCHAR, is_long ? SQL_WLONGVARCHAR : SQL_WVARCHAR,
                                   (value.len + 1) * sizeof(SQLWCHAR)};
    }
    return array;
}

static struct bytes item_bytes(struct execution *execution, SQLSMALLINT c_type, struct value value)
{
    struct arena *arena = &execution->arena;
    if (c_type == SQL_C_DOUBLE) {
        double real = value.type == VALUE_FLOAT ? value.real : (double)value.integer;
        return arena_copy(arena, (struct bytes){(const char *)&real, sizeof(real)});
    }
    if (value.type == VALUE_STRING)
        return c_type == SQL_C_WCHAR ? odbc_widen(execution->link, arena, value_bytes(value))
                                     : value_bytes(value);
    if (value.type == VALUE_BOOL)
        return value.boolean ? BYTES("1") : BYTES("0");
    return json_text(arena, value);
}

static bool bind_array(struct execution *execution, size_t column, struct error *err)
{
    const struct sql_request *request = execution->request;
    struct array array = plan_array(request, column);
    char *items = arena_zalloc(&execution->arena, request->rows * array.item_size);
    SQLLEN *lengths = arena_alloc(&execution->arena, request->rows * sizeof(*lengths));
    for (size_t row = 0; row < request->rows; row++) {
        struct value value = request->values[row * request->statement->width + column];
        struct bytes item = value.type == VALUE_NULL ? BYTES("") : item_bytes(execution, array.c_type, value);
        memcpy(items + row * array.item_size, item.data, item.len);
        lengths[row] = value.type == VALUE_NULL ? SQL_NULL_DATA : (SQLLEN)item.len;
    }
    SQLULEN precision =
        array.c_type == SQL_C_WCHAR ? array.item_size / sizeof(SQLWCHAR) - 1 : array.item_size;
    return succeeded(execution,
                     SQLBindParameter(execution->statement, (SQLUSMALLINT)(column + 1), SQL_PARAM_INPUT,
                                      array.c_type, array.sql_type, precision, 0, items,
                                      (SQLLEN)array.item_size, lengths),
                     err);
}

static void limit_rows(struct sql_request *request)
{
    size_t width = request->statement->width, widest = sizeof(struct value);
    request->rows = width ? sql_count_alike(request, MOST_ROWS) : 1;
    for (size_t row = 0; row < request->rows; row++) {
        for (size_t column = 0; column < width; column++)
            widest = MAX(widest, request->values[row * width + column].len);
        if (row && (row + 1) * width * widest > MOST_ARRAY_BYTES)
            request->rows = row;
    }
}

/* *out has no .data for a null. */
static bool read_data(struct execution *execution, SQLUSMALLINT column, SQLSMALLINT c_type, struct bytes *out,
                      struct error *err)
{
    SCOPED(buffer) data = {0};
    SQLLEN left = SQL_NO_TOTAL, room = c_type == SQL_C_WCHAR ? PIECE - (SQLLEN)sizeof(SQLWCHAR) : PIECE;
    for (bool has_more = true; has_more && data.len <= SQL_MOST_RESULT_BYTES;) {
        SQLRETURN status =
            SQLGetData(execution->statement, column, c_type, buffer_room(&data, PIECE), PIECE, &left);
        if (!succeeded(execution, status, err))
            return false;
        has_more = status != SQL_NO_DATA && (left == SQL_NO_TOTAL || left > room);
        data.len += (size_t)(has_more ? room : status == SQL_NO_DATA ? 0 : MAX(left, 0));
    }
    *out = left == SQL_NULL_DATA ? (struct bytes){0}
                                 : arena_copy(execution->request->arena, buffer_bytes(&data));
    return true;
}

/* Oracle writes a half as .5, or as ,5 in some territories. */
static struct value read_number(struct arena *arena, struct bytes text)
{
    bool is_negative = bytes_start(text, BYTES("-"));
    char *digits =
        (char *)arena_printf(arena, "%s%s%s", is_negative ? "-" : "",
                             strchr(".,", text.data[is_negative]) ? "0" : "", text.data + is_negative);
    char *comma = strchr(digits, ',');
    if (comma)
        *comma = '.';
    return sql_number_or_text(bytes_of(digits));
}

static bool add_cell(struct execution *execution, SQLUSMALLINT column, struct error *err)
{
    struct arena *arena = &execution->arena;
    SQLWCHAR name[256];
    SQLSMALLINT len, type;
    if (!succeeded(execution,
                   SQLDescribeColW(execution->statement, column, name, ARRAY_LEN(name), &len, &type, NULL,
                                   NULL, NULL),
                   err))
        return false;
    bool is_binary = type == SQL_BINARY || type == SQL_VARBINARY || type == SQL_LONGVARBINARY;
    bool is_number = (type >= SQL_NUMERIC && type <= SQL_DOUBLE) || type == SQL_BIGINT || type == SQL_TINYINT;
    struct bytes data, wide_name = {(char *)name, MIN((size_t)len, ARRAY_LEN(name) - 1) * sizeof(SQLWCHAR)};
    if (!read_data(execution, column, is_binary ? SQL_C_BINARY : SQL_C_WCHAR, &data, err))
        return false;
    data = data.data && !is_binary ? odbc_narrow(execution->link, arena, data) : data;
    sql_result_add(execution->request->found, odbc_narrow(execution->link, arena, wide_name).data,
                   !data.data  ? NULL_VALUE
                   : is_number ? read_number(arena, data)
                               : value_string(data));
    return true;
}

static bool fetch_rows(struct execution *execution, struct error *err)
{
    SQLSMALLINT columns;
    SQLRETURN status = SQLNumResultCols(execution->statement, &columns);
    while (SQL_SUCCEEDED(status) && SQL_SUCCEEDED(status = SQLFetch(execution->statement))) {
        for (SQLUSMALLINT column = 1; column <= (SQLUSMALLINT)columns; column++)
            if (!add_cell(execution, column, err))
                return false;
        if (!sql_result_end_row(execution->request->found, err))
            return false;
    }
    return succeeded(execution, status, err);
}

/* If only some rows fail, the call as a whole is a success "with information". */
static bool execute(struct execution *execution, struct error *err)
{
    struct sql_request *request = execution->request, one = *request;
    SQLHSTMT statement = execution->statement;
    SQLUSMALLINT *outcomes = arena_zalloc(&execution->arena, request->rows * sizeof(*outcomes));
    SCOPED(buffer) text = {0};
    sql_write(&text, &one, 1, SIZE_MAX, sql_add_question_mark, NULL);
    SQLWCHAR *wide = (SQLWCHAR *)odbc_widen(execution->link, &execution->arena, buffer_bytes(&text)).data;
    SQLSetStmtAttr(statement, SQL_ATTR_QUERY_TIMEOUT, odbc_number(execution->link->timeout_s), 0);
    if (!succeeded(execution, SQLSetStmtAttr(statement, SQL_ATTR_PARAM_STATUS_PTR, outcomes, 0), err) ||
        !succeeded(execution,
                   SQLSetStmtAttr(statement, SQL_ATTR_PARAMSET_SIZE, odbc_number(request->rows), 0), err) ||
        !succeeded(execution, SQLExecDirectW(statement, wide, SQL_NTS), err))
        return false;
    for (size_t row = 0; row < request->rows; row++)
        if (outcomes[row] == SQL_PARAM_ERROR)
            return odbc_fail(execution->link, SQL_HANDLE_STMT, statement, err);
    return true;
}

static bool run(void *session, struct sql_request *request, struct error *err)
{
    const struct odbc_link *link = session;
    SCOPED(execution) execution = {link, request};
    if (!SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_STMT, link->connection, &execution.statement)))
        return odbc_fail(link, SQL_HANDLE_DBC, link->connection, err);
    limit_rows(request);
    for (size_t column = 0; column < request->statement->width; column++)
        if (!bind_array(&execution, column, err))
            return false;
    if (!execute(&execution, err))
        return false;
    SQLLEN matched = 0;
    SQLRowCount(execution.statement, &matched);
    request->matched = matched;
    return !request->found || fetch_rows(&execution, err);
}

static bool step(void *session, const struct sql_database *database, enum sql_step which, struct error *err)
{
    (void)database;
    const struct odbc_link *link = session;
    bool begins = which == SQL_STEP_BEGIN;
    return ((begins || SQL_SUCCEEDED(SQLEndTran(SQL_HANDLE_DBC, link->connection,
                                                which == SQL_STEP_COMMIT ? SQL_COMMIT : SQL_ROLLBACK))) &&
            SQL_SUCCEEDED(SQLSetConnectAttr(link->connection, SQL_ATTR_AUTOCOMMIT,
                                            odbc_number(begins ? SQL_AUTOCOMMIT_OFF : SQL_AUTOCOMMIT_ON),
                                            0))) ||
           odbc_fail(link, SQL_HANDLE_DBC, link->connection, err);
}

static const struct sql_backend backend = {odbc_connect, odbc_hang_up, step, run,
                                           .ping = "SELECT 1 FROM dual"};

SQL_DRIVER(oracle, backend);
