#include "ruled/sql/dialect.h"

const struct dialect_choices dialects[] = {
    [DIALECT_PAYLOAD] =
        {
            .id = DIALECT_PAYLOAD,
            .json_style = JSON_PLAIN,
            .backslash_escapes = true,
            .null_is_a_literal = true,
            .names_read_the_payload = true,
            .where_sees_each_item = true,
        },
    [DIALECT_EMQX] =
        {
            .id = DIALECT_EMQX,
            .json_style = JSON_UNDEFINED_AS_TEXT,
            .double_quotes_make_names = true,
            .null_has_an_order = true,
            .paths_nest_in_the_row = true,
            .fields_fail_before_where = true,
            .unnamed_prefix = "_v_",
        },
    [DIALECT_STREAM] =
        {
            .id = DIALECT_STREAM,
            .json_style = JSON_WHOLE_FLOATS_BARE,
            .backslash_escapes = true,
            .null_is_a_literal = true,
            .names_read_the_payload = true,
            .reads_streams = true,
            .counts_from_zero = true,
            .is_strict = true,
            .divides_whole = true,
            .omits_missing = true,
            .calls_name_fields = true,
            .aliases_reach_back = true,
            .unnamed_prefix = "kuiper_field_",
        },
};
