#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>
#include <time.h>

#include "ruled/sql/functions/catalog.h"

enum {
    MATCH_LIMIT = 10000000,
    MAX_GROUPS = 255,
    MAX_STACK = 16 * MIB,
    MAX_REPLACEMENT = 64 * KIB,
    WORK_PER_STEP = 4,
    STEPS_BETWEEN_CLOCKS = 1024,
};

/* PCRE2's match limit starts afresh at each place in the text, so it lets a search take quadratic time.
 * A callout before each item of the pattern therefore charges the run for the distance covered.
 * A long search also pays for its time, since an item such as a{9999} can read far and not move. */
struct meter {
    struct run *run;
    size_t position;
    uint64_t steps;
    clock_t clock;
};

static int charge_step(pcre2_callout_block *step, void *data)
{
    struct meter *meter = data;
    size_t distance =
        MAX(step->current_position, meter->position) - MIN(step->current_position, meter->position);
    meter->position = step->current_position;
    uint64_t work = WORK_PER_STEP + distance;
    if (++meter->steps % STEPS_BETWEEN_CLOCKS == 0) {
        clock_t before = meter->clock;
        meter->clock = clock();
        work += before ? (uint64_t)(meter->clock - before) * WORK_PER_MICROSECOND : 0;
    }
    return spend(meter->run, work) ? 0 : PCRE2_ERROR_CALLOUT;
}

struct matcher {
    pcre2_match_context *context;
    pcre2_match_data *groups;
    struct meter meter;
};

/* Made on first use, and kept. */
static struct matcher *matcher_for(struct run *run)
{
    static _Thread_local struct matcher matcher;
    if (!matcher.context) {
        matcher.context = pcre2_match_context_create(NULL);
        matcher.groups = pcre2_match_data_create(MAX_GROUPS + 1, NULL);
        pcre2_set_match_limit(matcher.context, MATCH_LIMIT);
        pcre2_set_heap_limit(matcher.context, MAX_STACK / KIB);
        pcre2_set_callout(matcher.context, charge_step, &matcher.meter);
        pcre2_jit_stack_assign(matcher.context, NULL, pcre2_jit_stack_create(32 * KIB, MAX_STACK, NULL));
    }
    matcher.meter = (struct meter){.run = run};
    return &matcher;
}

struct reason {
    char text[256];
};

static struct reason reason_for(int code)
{
    struct reason reason = {""};
    pcre2_get_error_message(code, (PCRE2_UCHAR *)reason.text, sizeof(reason.text));
    return reason;
}

static void *compile_with(uint32_t options, struct bytes text, struct error *err)
{
    int code;
    size_t offset;
    pcre2_code *pattern =
        pcre2_compile((PCRE2_SPTR)text.data, text.len, options | PCRE2_AUTO_CALLOUT | PCRE2_NEVER_BACKSLASH_C,
                      &code, &offset, NULL);
    if (!pattern)
        error_set(err, ERR_INVALID, "the pattern is wrong at byte %zu: %s", offset, reason_for(code).text);
    return pattern;
}

static void *compile_pattern(struct bytes text, struct error *err)
{
    return compile_with(0, text, err);
}

/* As RE2 reads a pattern. */
static void *compile_for_characters(struct bytes text, struct error *err)
{
    return compile_with(PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_DOLLAR_ENDONLY, text, err);
}

static void free_pattern(void *pattern)
{
    pcre2_code_free(pattern);
}

static void compile_to_machine_code(void *pattern)
{
    pcre2_jit_compile(pattern, PCRE2_JIT_COMPLETE);
}

static const struct preparer compiled_pattern = {
    .argument = 1, compile_pattern, free_pattern, compile_to_machine_code};
static const struct preparer character_pattern = {
    .argument = 1, compile_for_characters, free_pattern, compile_to_machine_code};

/* How many groups the first match has, counting the whole as one; 0 without a match. */
static int match(const struct call *call, struct matcher *matcher)
{
    struct bytes text = string_arg(call, 0);
    int count =
        pcre2_match(call->prepared, (PCRE2_SPTR)text.data, text.len, 0, 0, matcher->groups, matcher->context);
    if (count == 0)
        fail(call->run, "a pattern may have up to %d groups", MAX_GROUPS);
    else if (count < PCRE2_ERROR_NOMATCH)
        fail(call->run, "%s", reason_for(count).text);
    return MAX(count, 0);
}

static struct value sql_regex_match(const struct call *call)
{
    return value_bool(call->args[0].type == VALUE_STRING && match(call, matcher_for(call->run)) > 0);
}

static struct value group_of(const struct call *call, const struct matcher *matcher, size_t number)
{
    const size_t *ends = pcre2_get_ovector_pointer(matcher->groups) + 2 * number;
    return value_string(bytes_skip(bytes_head(string_arg(call, 0), ends[1]), ends[0]));
}

static struct value sql_regexp_substr(const struct call *call)
{
    struct matcher *matcher = matcher_for(call->run);
    return match(call, matcher) ? group_of(call, matcher, 0) : value_text("");
}

static struct value sql_regex_extract(const struct call *call)
{
    struct matcher *matcher = matcher_for(call->run);
    size_t count = (size_t)match(call, matcher);
    struct builder groups = builder_array(call->run->arena);
    for (size_t i = 1; i < count; i++)
        builder_add(&groups, group_of(call, matcher, i));
    return admit(call->run, groups.value);
}

/* Rewrites &, \1, \g1 and \g{1} as PCRE2 spells them. A backslash makes any other character plain. */
static struct bytes translate_replacement(struct run *run, struct bytes given)
{
    const char *at = arena_copy(run->arena, given).data, *end = at + given.len;
    struct buffer *text = text_begin();
    while (at < end) {
        bool escaped = *at == '\\' && at + 1 < end;
        at += escaped;
        size_t lead = *at != 'g' ? 0 : at[1] == '{' ? 2 : 1, digits = strspn(at + lead, "0123456789");
        if (escaped && digits) {
            buffer_printf(text, "${%.*s}", (int)digits, at + lead);
            at += lead + digits + (lead == 2 && at[lead + digits] == '}');
            continue;
        }
        buffer_add(text, *at == '&' && !escaped ? BYTES("${0}")
                         : *at == '$'           ? BYTES("$$")
                                                : (struct bytes){at, 1});
        at++;
    }
    return value_bytes(text_end(run, text));
}

/* $1, ${1}, ${name} and $$ are PCRE2's spelling already. Any other $ is plain. */
static struct bytes double_lone_dollars(struct run *run, struct bytes given)
{
    struct buffer *text = text_begin();
    for (buffer_add(text, bytes_cut(&given, '$')); given.data; buffer_add(text, bytes_cut(&given, '$'))) {
        bool names_group = given.len && (isalnum((unsigned char)given.data[0]) || given.data[0] == '{');
        buffer_add(text, names_group ? BYTES("$") : BYTES("$$"));
        given = bytes_skip(given, bytes_start(given, BYTES("$")));
    }
    return value_bytes(text_end(run, text));
}

enum { WITH_BACKSLASHES, WITH_DOLLARS };

static struct value sql_regex_replace(const struct call *call)
{
    const uint32_t options =
        PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_UNKNOWN_UNSET | PCRE2_SUBSTITUTE_UNSET_EMPTY;
    if (call->args[2].len > MAX_REPLACEMENT)
        return fail(call->run, "a replacement may have up to %d bytes", MAX_REPLACEMENT);
    struct bytes subject = string_arg(call, 0), new = string_arg(call, 2);
    new = (call->function->variant == WITH_DOLLARS ? double_lone_dollars : translate_replacement)(call->run,
                                                                                                  new);
    struct matcher *matcher = matcher_for(call->run);
    struct buffer *text = text_begin();
    for (size_t room = subject.len * 2 + new.len + 64; spend(call->run, room); room *= 4) {
        size_t len = room;
        int count = pcre2_substitute(call->prepared, (PCRE2_SPTR)subject.data, subject.len, 0, options,
                                     matcher->groups, matcher->context, (PCRE2_SPTR) new.data, new.len,
                                     (PCRE2_UCHAR *)buffer_room(text, room), &len);
        if (count >= 0) {
            text->len = len;
            break;
        }
        if (count != PCRE2_ERROR_NOMEMORY)
            fail(call->run, "%s", reason_for(count).text);
    }
    return text_end(call->run, text);
}

static const struct function functions[] = {
    {"regex_match", "string text, string pattern", sql_regex_match,
     "Whether the PCRE pattern matches anywhere. It reads bytes, unless it starts with `(*UTF)`.",
     "regex_match('dev-204', '^dev-\\d+$')", "true", .preparer = &compiled_pattern},
    {"regex_replace", "string text, string pattern, string new", sql_regex_replace,
     "The text with every match replaced. In `new`, `\\1` is a group and `&` the whole match.",
     "regex_replace('a:b', '(\\w):(\\w)', '\\2 in &')", "\"b in a:b\"", .preparer = &compiled_pattern},
    {"regex_extract", "string text, string pattern", sql_regex_extract,
     "The groups of the first match; [] without one.", "regex_extract('fw 3.14', '(\\d+)\\.(\\d+)')",
     "[\"3\",\"14\"]", .preparer = &compiled_pattern},
    {"regexp_matches", "string|null text, string pattern", sql_regex_match,
     "Whether the pattern, which reads characters, matches anywhere; false for null.",
     "regexp_matches('é7', '^.[0-9]')", "true", STREAM_ROW, .preparer = &character_pattern},
    {"regexp_replace", "string text, string pattern, string new", sql_regex_replace,
     "The text with every match replaced. In `new`, `$1` or `${name}` is a group.",
     "regexp_replace('a:b', '(.):(.)', '$2 $ $1')", "\"b $ a\"", STREAM_ROW, .preparer = &character_pattern,
     .variant = WITH_DOLLARS},
    {"regexp_substr", "string text, string pattern", sql_regexp_substr, "The first match; '' without one.",
     "regexp_substr('err 31', '[0-9]+')", "\"31\"", STREAM_ROW, .preparer = &character_pattern},
    {"regexp_substring", "string text, string pattern", sql_regexp_substr, "The same.",
     "regexp_substring('fine', '[0-9]+')", "\"\"", STREAM_ROW, .preparer = &character_pattern},
    {0},
};

const struct function_group regex_functions = {"Regular expressions", functions};
