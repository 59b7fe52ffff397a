#include "common/json.h"
#include "ruled/sinks/go/template.h"
#include "tests/unit/unit.h"

#define ROW                                                                                               \
    "{\"dev\":\"a\",\"v\":21.5,\"n\":30,\"xs\":[1,2.5,3],\"m\":{\"z\":1,\"loc\":\"hall\"},\"q\":\"x\\\"," \
    "\\\"y\\\":\\\"<\"}"

struct example {
    const char *template, *expected;
};

/* The text, or "error: " and the message. */
static const char *rendered(const char *text, enum go_place place, const char *json)
{
    static struct buffer out;
    SCOPED(arena) arena = {0};
    struct value dot;
    struct error err;
    ck_assert(json_parse(&arena, bytes_of(json), &dot, &err));
    buffer_clear(&out);
    const struct go_template *template = go_compile(&arena, bytes_of(text), place, &err);
    if (!template || !go_render(template, dot, 1700000000123, &out, &err)) {
        buffer_clear(&out);
        buffer_printf(&out, "error: %s", err.message);
    }
    return buffer_text(&out);
}

static void assert_all(const struct example *examples, enum go_place place)
{
    for (; examples->template; examples++) {
        const char *text = rendered(examples->template, place, ROW);
        ck_assert_msg(strcmp(text, examples->expected) == 0, "%s gave %s", examples->template, text);
    }
}

static void assert_fails(const char *template, enum go_place place, const char *json, const char *reason)
{
    const char *text = rendered(template, place, json);
    ck_assert_msg(bytes_start(bytes_of(text), BYTES("error: ")) && strstr(text, reason), "%.80s gave %.200s",
                  template, text);
}

START_TEST(actions_work_as_in_go)
{
    assert_all(
        (const struct example[]){
            {"{{.m.loc}} {{- \"/\" -}} {{.none}}{{/* said */}}", "hall/<no value>"},
            {"{{if lt .v 30}}low{{else if gt .v 40.0}}high{{else}}ok{{end}}", "low"},
            {"{{if lt .n 30.0}}low{{else if gt .n 40.0}}high{{else}}ok{{end}}", "ok"},
            {"{{range $k, $v := .m}}{{$k}}={{$v}};{{end}}", "loc=hall;z=1;"},
            {"{{range .none}}x{{else}}empty{{end}}{{range 3}}{{.}}{{end}}", "empty012"},
            {"{{range .xs}}{{if eq . 1}}{{continue}}{{end}}{{.}}{{break}}{{end}}", "2.5"},
            {"{{with .m}}{{.loc}} {{$.dev}}{{end}}{{with .none}}x{{else}}!{{end}}", "hall a!"},
            {"{{$sum := 0}}{{range .xs}}{{$sum = addf $sum .}}{{end}}{{$sum}}", "6.5"},
            {"{{(index . \"m\").loc | upper | printf \"%-5s|\"}}", "HALL |"},
            {"{{.xs}} {{.m}} {{1e6}} {{0.0001}} {{0.00001}} {{999999.5}} {{true}}",
             "[1 2.5 3] map[loc:hall z:1] 1e+06 0.0001 1e-05 999999.5 true"},
            {"{{and .none (div 1 0)}} {{or 0 \"b\"}} {{not .dev}} {{eq .dev \"x\" \"a\"}} {{ne .n 30.0}}",
             "<no value> b false true false"},
            {0}},
        GO_TEXT);
}
END_TEST

START_TEST(functions_work_as_in_sprig)
{
    assert_all(
        (const struct example[]){
            {"{{add (len .xs) -1}} {{sub 5 7}} {{mul 2 .v}} {{div 7 2}} {{mod 7 2}} {{max 1 9 3}} {{add1 "
             ".n}}",
             "2 -2 42 3 1 9 31"},
            {"{{round 3.14159 2}} {{floor .v}} {{ceil .v}} {{divf 1 4}} {{int \"12\"}}",
             "3.14 21 22 0.25 12"},
            {"{{printf \"%.2f %05d %x %q %v%%\" .v .n 255 .dev .xs}}", "21.50 00030 ff \"a\" [1 2.5 3]%"},
            {"{{toJson .m}} {{base64 .v}} {{.dev | b64enc}} {{b64dec \"YQ==\"}}",
             "{\"loc\":\"hall\",\"z\":1} MjEuNQ== YQ== a"},
            {"{{.none | default \"d\"}} {{.dev | default \"d\"}} {{ternary 1 2 false}} {{coalesce .none .n}}",
             "d a 2 30"},
            {"{{title \"ab cd\"}}|{{trim \" a \"}}|{{trimSuffix \"ll\" .m.loc}}|{{replace \"l\" \"L\" "
             ".m.loc}}",
             "Ab Cd|a|ha|haLL"},
            {"{{substr 1 3 \"abcd\"}} {{trunc 2 \"abcd\"}} {{trunc -2 \"abcd\"}} {{repeat 2 \"ab\"}} {{slice "
             ".xs 1}}",
             "bc ab cd abab [2.5 3]"},
            {"{{splitList \",\" \"a,b\" | join \"-\"}} {{hasPrefix \"h\" .m.loc}} {{hasSuffix \"shall\" "
             ".m.loc}}",
             "a-b true false"},
            {"{{dict \"b\" 1 \"a\" (list 1 2) | toJson}} {{keys .m}} {{hasKey .m \"z\"}} {{last .xs}} {{has "
             "3 .xs}}",
             "{\"a\":[1,2],\"b\":1} [loc z] true 3 true"},
            {"{{now | date \"2006-01 :05.000\"}} {{now | unixEpoch}} {{print 1 2 \"a\"}} {{quote .n}}",
             "2023-11 :20.123 1700000000 1 2a \"30\""},
            {0}},
        GO_TEXT);
}
END_TEST

START_TEST(a_value_cannot_break_out_of_json)
{
    assert_all(
        (const struct example[]){
            {"{\"a\":\"{{.q}}\"}", "{\"a\":\"x\\\",\\\"y\\\":\\\"<\"}"},
            {"{\"a\":{{.q}}}", "{\"a\":\"x\\\",\\\"y\\\":\\\"<\"}"},
            {"{{printf \"{\\\"a\\\":\\\"%s\\\"}\" .q}}", "{\"a\":\"x\\\",\\\"y\\\":\\\"<\"}"},
            {"{\"a\":{{.none}},\"b\":{{.xs}},\"c\":{{json .xs}},\"d\":\"{{json .dev}}\"}",
             "{\"a\":null,\"b\":[1,2.5,3],\"c\":[1,2.5,3],\"d\":\"\\\"a\\\"\"}"},
            {"[{{range $i, $x := list .q}}{{if $i}},{{end}}{\"a\":\"{{$x}}\"}{{end}}]",
             "[{\"a\":\"x\\\",\\\"y\\\":\\\"<\"}]"},
            {"{{{range $k, $v := dict \"k\" 1}}\"{{$k}}\":{{$v}}{{end}}}", "{\"k\":1}"},
            {"[{{.dev}}] {{.q}}", "[a] x\",\"y\":\"<"},
            {0}},
        GO_BODY);
}
END_TEST

START_TEST(other_places_have_their_own_escaping)
{
    ck_assert_str_eq(rendered("/a/{{.x}}?y={{urlquery .x}}", GO_URL, "{\"x\":\"b/ ?\"}"),
                     "/a/b%2F%20%3F?y=b%2F%20%3F");
    ck_assert_str_eq(rendered("<a>{{.x}}</a>", GO_MARKUP, "{\"x\":\"<b>\"}"), "<a>&#60;b&#62;</a>");
    ck_assert_str_eq(rendered("a{{.x}}", GO_HEADER, "{}"), "a");
    assert_fails("/a/{{.x}}/b", GO_URL, "{\"x\":\"..\"}", "segment");
    assert_fails("{{.x}}", GO_HEADER, "{\"x\":\"a\\r\\nb\"}", "line break");
    assert_fails("t/{{.x}}", GO_TOPIC, "{}", "{{.x}} has no value");
}
END_TEST

START_TEST(mistakes_are_named)
{
    static const struct example mistakes[] = {
        {"{{.a", "expected }}"},
        {"{{if .a}}", "expected {{end}}"},
        {"{{end}}", "has no if"},
        {"{{nope 1}}", "no function \"nope\""},
        {"{{$x}}", "$x is not defined"},
        {"{{len}}", "len takes 1"},
        {"{{.a 1}}", "only a function"},
        {"{{break}}", "in a range"},
        {"{{\"a}}", "closed string"},
        {"{{lt .dev 1}}", "cannot compare"},
        {"{{index .xs 3}}", "only 3 items"},
        {"{{div 1 0}}", "by zero"},
        {"{{.xs.a}}", "sendSingle"},
        {"{{printf \"%d\" .dev}}", "needs a number"},
        {"{{printf \"%n\" 1}}", "the verbs"},
    };
    for (size_t i = 0; i < ARRAY_LEN(mistakes); i++)
        assert_fails(mistakes[i].template, GO_TEXT, ROW, mistakes[i].expected);
}
END_TEST

START_TEST(depth_steps_and_output_are_bounded)
{
    SCOPED(buffer) deep = {0};
    for (int i = 0; i < 1000; i++)
        buffer_add(&deep, BYTES("{{if 1}}"));
    assert_fails(buffer_text(&deep), GO_TEXT, "{}", "nested");
    assert_fails("{{range 9000000000}}{{end}}", GO_TEXT, "{}", "steps");
    assert_fails("{{$x := 1}}{{range 60}}{{$x = list $x $x}}{{end}}{{json $x}}", GO_TEXT, "{}", "steps");
    assert_fails("{{$x := 1}}{{range 2000}}{{$x = list $x}}{{end}}{{$x}}", GO_TEXT, "{}", "nested");
    assert_fails("{{$x := repeat 1000000 \"x\"}}{{range 100}}{{$x}}{{end}}", GO_TEXT, "{}", "MB");
    assert_fails("{{repeat 9000000000 \"0123456789\"}}", GO_TEXT, "{}", "MB");
}
END_TEST

RUN_TESTS(actions_work_as_in_go, functions_work_as_in_sprig, a_value_cannot_break_out_of_json,
          other_places_have_their_own_escaping, mistakes_are_named, depth_steps_and_output_are_bounded)
