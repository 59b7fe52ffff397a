#include "common/buffer.h"
#include "common/topic.h"
#include "common/trie.h"
#include "tests/unit/dice.h"
#include "tests/unit/unit.h"

START_TEST(filters_match_as_mqtt_says)
{
    static const struct {
        const char *filter, *name;
        bool matches;
    } cases[] = {
        {"a/b", "a/b", true},   {"a/b", "a/B", false},    {"a/b", "a/b/", false},     {"a/+", "a/", true},
        {"a/+", "a", false},    {"a/+", "a/b/c", false},  {"a/#", "a", true},         {"a/#", "a/b/c", true},
        {"a/#", "ab", false},   {"+/+", "/a", true},      {"+", "/a", false},         {"#", "/", true},
        {"#", "$SYS/a", false}, {"+/a", "$SYS/a", false}, {"$SYS/#", "$SYS/a", true}, {"a/+", "a/$b", true},
        {"a/+/#", "a", false},  {"a/+/#", "a/b", true},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        ck_assert_msg(topic_matches(bytes_of(cases[i].filter), bytes_of(cases[i].name)) == cases[i].matches,
                      "%s against %s", cases[i].filter, cases[i].name);
}
END_TEST

START_TEST(malformed_names_and_filters_are_refused)
{
    const struct bytes neither[] = {BYTES(""),   BYTES("a\0b"), BYTES("\xff"), BYTES("\xed\xa0\x80"),
                                    BYTES("a#"), BYTES("#/a"),  BYTES("a/+b"), BYTES("++")};
    struct error err = {0};
    for (size_t i = 0; i < ARRAY_LEN(neither); i++)
        ck_assert_msg(!topic_check_name(neither[i], &err) && !topic_check_filter(neither[i], &err),
                      "case %zu", i);
    ck_assert(topic_check_filter(BYTES("+/a//#"), &err) && !topic_check_name(BYTES("a/+"), &err));
}
END_TEST

struct entry {
    struct buffer topic;
    bool present;
    int visits;
};

/* From so few levels that matches are common. */
static void make_topic(struct dice *dice, bool as_filter, struct buffer *out)
{
    static const char *const levels[] = {"a", "b", "", "$c", "+", "#"};
    do {
        buffer_clear(out);
        for (size_t left = 1 + dice_below(dice, 4), depth = 0; left--; depth++)
            buffer_printf(out, "%s%s", depth ? "/" : "",
                          levels[dice_below(dice, !as_filter ? 4
                                                  : left     ? 5
                                                             : 6)]);
    } while (out->len == 0);
}

static void count_visit(void *context, void *item)
{
    (void)context;
    ((struct entry *)item)->visits++;
}

static void check_search(struct trie *trie, bool of_filters, struct bytes sought, struct entry *entries,
                         size_t count)
{
    (of_filters ? trie_match_name : trie_match_filter)(trie, sought, count_visit, NULL);
    for (struct entry *entry = entries; entry < entries + count; entry++) {
        struct bytes stored = buffer_bytes(&entry->topic);
        bool matches = of_filters ? topic_matches(stored, sought) : topic_matches(sought, stored);
        if (entry->visits != (entry->present && matches))
            ck_abort_msg("\"%.*s\" visited \"%.*s\" %d times", SHOW(sought), SHOW(stored), entry->visits);
        entry->visits = 0;
    }
}

static void check_random_changes(bool of_filters)
{
    struct entry entries[100] = {0};
    struct dice dice = {2};
    struct trie trie = {0};
    SCOPED(buffer) sought = {0};
    for (int step = 0; step < 10000; step++) {
        struct entry *entry = &DICE_PICK(&dice, entries);
        if (!entry->present)
            make_topic(&dice, of_filters, &entry->topic);
        if (entry->present || !trie_get(&trie, buffer_bytes(&entry->topic))) {
            entry->present = !entry->present;
            trie_set(&trie, buffer_bytes(&entry->topic), entry->present ? entry : NULL);
        }
        make_topic(&dice, !of_filters, &sought);
        check_search(&trie, of_filters, buffer_bytes(&sought), entries, ARRAY_LEN(entries));
    }
    for (struct entry *entry = entries; entry < entries + ARRAY_LEN(entries); entry++) {
        if (entry->present) {
            ck_assert_ptr_eq(trie_get(&trie, buffer_bytes(&entry->topic)), entry);
            trie_set(&trie, buffer_bytes(&entry->topic), NULL);
        }
        buffer_release(&entry->topic);
    }
    ck_assert(!trie.children.slots && !trie.any_level && !trie.any_rest);
}

START_TEST(a_trie_of_filters_visits_just_those_that_match)
{
    check_random_changes(true);
}
END_TEST

START_TEST(a_trie_of_names_visits_just_those_that_match)
{
    check_random_changes(false);
}
END_TEST

START_TEST(the_deepest_topic_is_found_and_a_deeper_one_refused)
{
    SCOPED(buffer) topic = {0};
    for (int level = 1; level < TOPIC_MAX_LEVELS; level++)
        buffer_add_char(&topic, '/');
    struct error err = {0};
    ck_assert(topic_check_name(buffer_bytes(&topic), &err));

    struct trie trie = {0};
    struct entry entry = {0};
    trie_set(&trie, buffer_bytes(&topic), &entry);
    trie_match_filter(&trie, BYTES("#"), count_visit, NULL);
    trie_match_name(&trie, buffer_bytes(&topic), count_visit, NULL);
    trie_set(&trie, buffer_bytes(&topic), NULL);
    ck_assert_int_eq(entry.visits, 2);

    buffer_add_char(&topic, '/');
    ck_assert(!topic_check_name(buffer_bytes(&topic), &err));
}
END_TEST

RUN_TESTS(filters_match_as_mqtt_says, malformed_names_and_filters_are_refused,
          a_trie_of_filters_visits_just_those_that_match, a_trie_of_names_visits_just_those_that_match,
          the_deepest_topic_is_found_and_a_deeper_one_refused)
