#include "proto/sql/names.h"

#include <ctype.h>

enum { LONGEST_NAME = 256 };

bool sql_is_name_char(char c)
{
    return isalnum((unsigned char)c) || c == '_' || (c & 0x80);
}

bool sql_check_name(struct bytes name, struct error *err)
{
    bool is_fit = name.len && name.len <= LONGEST_NAME && bytes_are_utf8(name);
    for (size_t i = 0; is_fit && i < name.len; i++)
        is_fit = !iscntrl((unsigned char)name.data[i]) && name.data[i] != '\\';
    return is_fit ||
           error_set(err, ERR_INVALID,
                     "a name in a database has 1 to %d bytes, and no backslash or control character",
                     LONGEST_NAME);
}

void sql_add_name(struct buffer *out, const struct sql_dialect *dialect, struct bytes name, bool exact)
{
    for (size_t i = 0; i < name.len; i++)
        exact |= !sql_is_name_char(name.data[i]);
    buffer_add_char(out, dialect->name_quotes[0]);
    for (size_t i = 0; i < name.len; i++) {
        int c = (unsigned char)name.data[i];
        if (c == dialect->name_quotes[1])
            buffer_add_char(out, (char)c);
        if (!exact && dialect->folding)
            c = dialect->folding == FOLDS_UP ? toupper(c) : tolower(c);
        buffer_add_char(out, (char)c);
    }
    buffer_add_char(out, dialect->name_quotes[1]);
}

bool sql_add_table(struct buffer *out, const struct sql_dialect *dialect, struct bytes table,
                   struct error *err)
{
    if (bytes_contain(table, BYTES("${")) || bytes_contain(table, BYTES("{{")))
        return error_set(err, ERR_INVALID, "cannot hold a template");
    while (table.data) {
        bool is_quoted = table.len && strchr("\"`[", table.data[0]);
        struct bytes name = {0};
        if (is_quoted) {
            char closing = (char)(table.data[0] == '[' ? ']' : table.data[0]);
            table = bytes_skip(table, 1);
            name = bytes_cut(&table, closing);
        }
        if (is_quoted && (!table.data || bytes_cut(&table, '.').len))
            return error_set(err, ERR_INVALID, "expected names joined by dots, as in plant.\"Readings\"");
        name = is_quoted ? name : bytes_cut(&table, '.');
        if (!sql_check_name(name, err))
            return false;
        sql_add_name(out, dialect, name, is_quoted);
        buffer_add(out, table.data ? BYTES(".") : BYTES(""));
    }
    return true;
}

bool sql_check_table(struct bytes table, struct error *err)
{
    SCOPED(buffer) ignored = {0};
    return sql_add_table(&ignored, &sqlite_dialect, table, err);
}
