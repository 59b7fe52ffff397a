#include "common/fields.h"
#include "common/json.h"
#include "tests/unit/unit.h"

struct peer {
    const char *host;
    int64_t port;
};

static const struct field peer_fields[] = {
    FIELD(peer, host, .preset = "here", .max = 8),
    FIELD(peer, port, .preset = "80", .min = 1, .max = 65535),
    {0},
};

enum mode { MODE_FAST, MODE_SAFE };

struct sample {
    const char *name, *password, *strategy;
    bool on;
    int64_t count;
    double ratio;
    struct duration timeout, ttl;
    struct size buffer;
    enum mode mode;
    struct texts tags;
    struct text_map headers;
    struct peer main;
    struct tables spares;
};

static const struct field sample_fields[] = {
    FIELD(sample, name, .required = true, .alias = "id"),
    FIELD(sample, password, .secret = true, .max = 4),
    FIELD(sample, strategy, .preset = "one", .fixed = true),
    FIELD(sample, on, .preset = "true"),
    FIELD(sample, count, .preset = "-1"),
    FIELD(sample, ratio, .preset = "0.5", .max = 1),
    FIELD(sample, timeout, .preset = "60s", .fixed = true),
    FIELD(sample, ttl, .preset = "infinity", .infinite = true),
    FIELD(sample, buffer, .preset = "1KB", .min = 1),
    FIELD(sample, mode, .preset = "safe", .choices = CHOICES("fast", "safe")),
    FIELD(sample, tags, .preset = "[\"new\"]", .max = 2),
    FIELD(sample, headers),
    FIELD(sample, main, .fields = peer_fields),
    FIELD(sample, spares, .fields = peer_fields, .item_size = sizeof(struct peer)),
    {0},
};

/* The parsed input is gone on return, so the sanitizer sees anything that was not copied. */
static bool load(struct arena *arena, const char *json, struct sample *out, struct error *err)
{
    SCOPED(arena) input = {0};
    struct value value;
    ck_assert_msg(json_parse(&input, bytes_of(json), &value, err), "%s", err->message);
    *out = (struct sample){0};
    return fields_load(sample_fields, value, arena, out, err);
}

START_TEST(what_is_absent_or_null_takes_its_preset)
{
    SCOPED(arena) arena = {0};
    struct sample s;
    struct error err = {0};
    ck_assert_msg(load(&arena, "{\"id\": \"a\", \"on\": null}", &s, &err), "%s", err.message);
    ck_assert_str_eq(s.name, "a");
    ck_assert_str_eq(s.tags.items[0], "new");
    ck_assert_str_eq(s.main.host, "here");
    ck_assert(!s.password && s.on && s.count == -1 && s.ratio == 0.5 && s.mode == MODE_SAFE);
    ck_assert(s.timeout.ms == 60000 && s.ttl.ms == FOREVER && s.buffer.bytes == 1024 && s.spares.count == 0);
}
END_TEST

START_TEST(each_type_loads_what_was_given)
{
    SCOPED(arena) arena = {0};
    struct sample s;
    struct error err = {0};
    ck_assert_msg(load(&arena,
                       "{\"name\": \"a\", \"on\": false, \"count\": 7, \"ratio\": 1, \"timeout\": \"1m\","
                       " \"ttl\": \"1h30m\", \"buffer\": 9, \"mode\": \"FAST\", \"tags\": [],"
                       " \"headers\": {\"k\": \"v\"}, \"spares\": [{}, {\"port\": 2}]}",
                       &s, &err),
                  "%s", err.message);
    ck_assert(!s.on && s.count == 7 && s.ratio == 1 && s.ttl.ms == 5400000 && s.buffer.bytes == 9);
    ck_assert(s.mode == MODE_FAST && s.tags.count == 0 && s.headers.count == 1 && s.spares.count == 2);
    ck_assert_str_eq(s.headers.items[0].text, "v");
    const struct peer *spares = s.spares.items;
    ck_assert(spares[0].port == 80 && spares[1].port == 2);
}
END_TEST

START_TEST(a_refusal_starts_with_the_path_and_says_what_is_wrong)
{
    static const char *const cases[][2] = {
        {"\"name\": null", "name: is required"},
        {"\"id\": \"b\"", "name: also given as id"},
        {"\"name\": \"a\\u0000b\"", "name: must be UTF-8 text without NUL"},
        {"\"colour\": 1", "colour: unknown field"},
        {"\"password\": \"hunter2\"", "password: must be at most 4"},
        {"\"strategy\": \"two\"", "strategy: only one is accepted"},
        {"\"on\": 1", "on: expected true or false"},
        {"\"count\": 1.5", "count: expected an integer"},
        {"\"count\": -1", "count: must be at least 0"},
        {"\"count\": 18446744073709551615", "count: must be at most"},
        {"\"ratio\": 1.01", "ratio: must be at most 1"},
        {"\"ratio\": -0.01", "ratio: must be at least 0"},
        {"\"timeout\": \"30s\"", "timeout: only 60s is accepted"},
        {"\"timeout\": \"infinity\"", "timeout: cannot be infinity"},
        {"\"ttl\": 10", "ttl: expected a duration"},
        {"\"buffer\": \"0MB\"", "buffer: must be at least 1"},
        {"\"mode\": \"slow\"", "mode: expected one of fast, safe"},
        {"\"tags\": [1]", "tags: expected a string"},
        {"\"tags\": [\"a\", \"b\", \"c\"]", "tags: must be at most 2"},
        {"\"main\": []", "main: expected an object"},
        {"\"main\": {\"hots\": 1}", "main.hots: unknown field"},
        {"\"spares\": [{}, {\"port\": 0}]", "spares[1].port: must be at least 1"},
    };
    SCOPED(arena) arena = {0};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct sample s;
        struct error err = {0};
        ck_assert_msg(!load(&arena, arena_printf(&arena, "{\"name\": \"a\", %s}", cases[i][0]), &s, &err),
                      "took %s", cases[i][0]);
        assert_bytes(bytes_head(bytes_of(err.message), strlen(cases[i][1])), cases[i][1]);
        ck_assert(err.code == ERR_INVALID && !strstr(err.message, "hunter2"));
    }
}
END_TEST

START_TEST(durations_and_sizes_read_as_people_write_them)
{
    static const struct {
        const char *text;
        int64_t ms, bytes; /* -1: refused */
    } cases[] = {
        {"0", 0, 0},
        {"10", -1, 10},
        {"100ms", 100, -1},
        {"1.5s", 1500, -1},
        {"2d", 172800000, -1},
        {"1h 30m", 5400000, -1},
        {"896KB", -1, 917504},
        {"1 gib", -1, GIB},
        {"", -1, -1},
        {"s", -1, -1},
        {"-1s", -1, -1},
        {"-1KB", -1, -1},
        {"1w", -1, -1},
        {"9999999999999d", -1, -1},
        {"9999999999TB", -1, -1},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct duration duration;
        struct size size;
        struct bytes text = bytes_of(cases[i].text);
        ck_assert_msg((duration_parse(text, &duration) ? duration.ms : -1) == cases[i].ms, "\"%s\"",
                      text.data);
        ck_assert_msg((size_parse(text, &size) ? size.bytes : -1) == cases[i].bytes, "\"%s\"", text.data);
    }
}
END_TEST

START_TEST(the_schema_says_what_the_loader_accepts)
{
    const struct field fields[] = {
        FIELD(peer, port, .preset = "-1", .min = 1, .max = 9, .alias = "p", .required = true),
        FIELD(sample, password, .secret = true, .required = true, .doc = "Hush."),
        FIELD(sample, mode, .choices = CHOICES("fast", "safe"), .preset = "safe"),
        FIELD(sample, on, .preset = "true", .fixed = true),
        FIELD(sample, spares, .fields = peer_fields + 1, .max = 2),
        {0},
    };
    SCOPED(arena) arena = {0};
    SCOPED(buffer) text = {0};
    json_write(&text, fields_schema(&arena, fields), JSON_PLAIN);
    for (size_t i = 0; i < text.len; i++)
        text.data[i] = text.data[i] == '"' ? '\'' : text.data[i];
    ck_assert_str_eq(buffer_text(&text),
                     "{'type':'object','properties':{'port':{'type':'integer','minimum':1,'maximum':9},"
                     "'p':{'type':'integer','minimum':1,'maximum':9,'x-alias-of':'port'},"
                     "'password':{'type':'string','format':'password','description':'Hush.'},"
                     "'mode':{'type':'string','default':'safe','enum':['fast','safe']},"
                     "'on':{'type':'boolean','default':true,'enum':[true]},"
                     "'spares':{'type':'array','items':{'type':'object','properties':{'port':"
                     "{'type':'integer','default':80,'minimum':1,'maximum':65535}},"
                     "'additionalProperties':false},'maxItems':2}},'required':['password'],"
                     "'allOf':[{'oneOf':[{'required':['port']},{'required':['p']}]}],"
                     "'additionalProperties':false}");
}
END_TEST

RUN_TESTS(the_schema_says_what_the_loader_accepts, what_is_absent_or_null_takes_its_preset,
          each_type_loads_what_was_given, a_refusal_starts_with_the_path_and_says_what_is_wrong,
          durations_and_sizes_read_as_people_write_them)
