/* SQL Server, through FreeTDS. A statement goes to sp_executesql, with its values as parameters. */
#include "common/vector.h"
#include "sinkd/sql/driver.h"
#include "sinkd/sql/mssql_link.h"

enum {
    MOST_TUPLES = 200, /* the server takes 1,000, but compiles long lists slowly */
    MOST_PARAMETERS = 2098,
    LONGEST_NVARCHAR = 4000,
};

struct parameter {
    int type;
    struct bytes data;
};

struct procedure_call {
    struct arena arena;
    struct buffer text, declarations;
    VECTOR(struct parameter) parameters;
};

static void procedure_call_release(struct procedure_call *call)
{
    arena_release(&call->arena);
    buffer_release(&call->text);
    buffer_release(&call->declarations);
    free(call->parameters.items);
}

static struct parameter text_parameter(struct bytes text)
{
    return (struct parameter){text.len > LONGEST_NVARCHAR ? SYBNTEXT : SYBVARCHAR, text};
}

static struct parameter make_parameter(struct arena *arena, struct value value, const char **declared)
{
    static const struct {
        const char *declared;
        int type;
        size_t size;
    } numbers[] = {[VALUE_BOOL] = {"bit", SYBBIT, 1},
                   [VALUE_INT] = {"bigint", SYBINT8, 8},
                   [VALUE_FLOAT] = {"float", SYBFLT8, 8}};
    if (value.type == VALUE_UINT) {
        *declared = "decimal(20,0)";
        return text_parameter(bytes_of(arena_printf(arena, "%ju", (uintmax_t)value.large)));
    }
    if (value.type != VALUE_STRING) {
        *declared = numbers[value.type].declared;
        return (struct parameter){
            numbers[value.type].type,
            arena_copy(arena, (struct bytes){(char *)&value.integer, numbers[value.type].size})};
    }
    bool is_text = bytes_are_utf8(value_bytes(value));
    *declared = !is_text                       ? "varbinary(max)"
                : value.len > LONGEST_NVARCHAR ? "nvarchar(max)"
                                               : "nvarchar(4000)";
    return is_text ? text_parameter(value_bytes(value)) : (struct parameter){SYBIMAGE, value_bytes(value)};
}

/* A null parameter has a type, which not every column takes; and db-lib sends an empty string as a null. */
static void add_value(void *context, struct buffer *out, size_t index, struct value value)
{
    (void)index;
    struct procedure_call *call = context;
    if (value.type == VALUE_NULL || (value.type == VALUE_STRING && !value.len)) {
        buffer_add(out, value.type == VALUE_NULL ? BYTES("NULL") : BYTES("N''"));
        return;
    }
    const char *declared;
    VECTOR_ADD(&call->parameters, make_parameter(&call->arena, value, &declared));
    buffer_printf(out, "@P%u", call->parameters.count);
    buffer_printf(&call->declarations, "%s@P%u %s", call->declarations.len ? "," : "", call->parameters.count,
                  declared);
}

static bool send_parameter(DBPROCESS *process, struct parameter parameter)
{
    return dbrpcparam(process, NULL, 0, parameter.type, -1, (DBINT)parameter.data.len,
                      (BYTE *)parameter.data.data) == SUCCEED;
}

static bool send_call(DBPROCESS *process, const struct procedure_call *call)
{
    bool sent = dbrpcinit(process, "sp_executesql", 0) == SUCCEED &&
                send_parameter(process, text_parameter(buffer_bytes(&call->text))) &&
                (!call->parameters.count ||
                 send_parameter(process, text_parameter(buffer_bytes(&call->declarations))));
    VECTOR_EACH(parameter, &call->parameters)
        sent = sent && send_parameter(process, *parameter);
    return sent && dbrpcsend(process) == SUCCEED;
}

static struct value read_cell(DBPROCESS *process, int column, struct arena *arena)
{
    int type = dbcoltype(process, column);
    const BYTE *data = dbdata(process, column);
    struct bytes raw = {(const char *)data, (size_t)dbdatlen(process, column)};
    DBDATEREC2 at;
    if (!data)
        return NULL_VALUE;
    if (type == SYBBIT)
        return value_bool(*data);
    if (type == SYBCHAR || type == SYBTEXT || type == SYBBINARY || type == SYBIMAGE)
        return value_string(raw);
    bool is_time =
        type == SYBDATETIME || type == SYBDATETIME4 || (type >= SYBMSDATE && type <= SYBMSDATETIMEOFFSET);
    if (is_time && dbanydatecrack(process, &at, type, data) == SUCCEED)
        return value_text(arena_printf(arena, "%04d-%02d-%02d %02d:%02d:%02d.%03d", at.dateyear, at.datemonth,
                                       at.datedmonth, at.datehour, at.dateminute, at.datesecond,
                                       at.datensecond / 1000000));
    BYTE text[128];
    DBINT len = dbconvert(process, type, data, (DBINT)raw.len, SYBCHAR, text, sizeof(text));
    struct bytes padded = {(const char *)text, (size_t)MAX(len, 0)};
    return sql_number_or_text(arena_copy(arena, bytes_trim(padded)));
}

static bool take_row(DBPROCESS *process, struct sql_request *request, struct error *err)
{
    if (!request->found) {
        struct value count = read_cell(process, 1, request->arena);
        request->matched = count.type == VALUE_INT ? count.integer : 0;
        return true;
    }
    for (int column = 1; column <= dbnumcols(process); column++)
        sql_result_add(request->found, dbcolname(process, column),
                       read_cell(process, column, request->arena));
    return sql_result_end_row(request->found, err);
}

/* An error may come with any result, also one that db-lib calls a success. */
static bool read_results(DBPROCESS *process, struct sql_request *request, struct error *err)
{
    bool is_good = dbsqlok(process) == SUCCEED;
    for (RETCODE result; !dbdead(process) && (result = dbresults(process)) != NO_MORE_RESULTS;) {
        is_good &= result == SUCCEED;
        for (STATUS row; result == SUCCEED && (row = dbnextrow(process)) != NO_MORE_ROWS;) {
            if (row != REG_ROW)
                return mssql_fail(err);
            if (request && !take_row(process, request, err)) {
                dbcancel(process);
                return false;
            }
        }
        if (result == FAIL && !mssql_has_fault())
            break;
    }
    return (is_good && !dbdead(process) && !mssql_has_fault()) || mssql_fail(err);
}

static bool run(void *session, struct sql_request *request, struct error *err)
{
    const struct sql_statement *statement = request->statement;
    SCOPED(procedure_call) call = {0};
    size_t most_rows = statement->repeats ? MIN(MOST_TUPLES, MOST_PARAMETERS / MAX(statement->width, 1)) : 1;
    sql_write(&call.text, request, sql_count_alike(request, most_rows), SIZE_MAX, add_value, &call);
    /* The count that comes with a result may be a trigger's, or be turned off. MERGE needs the semicolon. */
    if (!request->found && !statement->repeats)
        buffer_add(&call.text, BYTES("; SELECT @@ROWCOUNT"));
    mssql_forget_fault();
    return send_call(session, &call) ? read_results(session, request, err) : mssql_fail(err);
}

static bool execute(DBPROCESS *process, const char *command, struct error *err)
{
    mssql_forget_fault();
    return dbcmd(process, command) == SUCCEED && dbsqlsend(process) == SUCCEED
               ? read_results(process, NULL, err)
               : mssql_fail(err);
}

static bool step(void *session, const struct sql_database *database, enum sql_step which, struct error *err)
{
    (void)database;
    static const char *const commands[] = {"BEGIN TRANSACTION", "COMMIT", "IF @@TRANCOUNT > 0 ROLLBACK"};
    return execute(session, commands[which], err);
}

static void hang_up(void *session)
{
    dbclose(session);
}

/* For db-lib these are off, and a value that is too long would be cut short without a word. */
static void *connect_to(const struct sql_database *database, struct error *err)
{
    static const char settings[] =
        "SET ANSI_NULLS, ANSI_NULL_DFLT_ON, ANSI_PADDING, ANSI_WARNINGS, ARITHABORT, "
        "CONCAT_NULL_YIELDS_NULL, QUOTED_IDENTIFIER, XACT_ABORT ON; SET TEXTSIZE 2147483647";
    DBPROCESS *process = mssql_dial(&database->login, err);
    if (!process || execute(process, settings, err))
        return process;
    dbclose(process);
    return NULL;
}

static const struct sql_backend backend = {connect_to, hang_up, step, run, .ping = "SELECT 1"};

SQL_DRIVER(mssql, backend);
