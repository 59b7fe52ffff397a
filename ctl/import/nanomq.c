/* NanoMQ's webhook settings. The key-value form is first given the names of the HOCON form. */
#include "common/encode.h"
#include "common/json.h"
#include "ctl/import/formats.h"
#include "ctl/import/hocon.h"

#define OLD_PREFIX "web.hook."
#define OLD_RULES OLD_PREFIX "rule."
#define PREFIX "webhook."
#define HEADERS PREFIX "headers."
#define EVENTS PREFIX "events"

struct webhook {
    const char *at; /* its first line */
    bool enabled;
    struct builder seen, headers, events;
};

/* web.hook.rule.message.publish.1 is for on_message_publish. */
static const char *event_of_key(struct arena *arena, const char *key)
{
    const char *name = key + strlen(OLD_RULES), *number = strrchr(key, '.');
    char *event = (char *)arena_printf(arena, "on_%.*s", (int)MAX(number - name, 0), name);
    for (char *dot; (dot = strchr(event, '.'));)
        *dot = '_';
    return event;
}

static bool read_old_rule(struct plan *plan, struct entry entry, struct entries *entries)
{
    const char *event = event_of_key(&plan->arena, entry.path);
    unsigned item = entries->all.count + 1;
    struct value rule;
    if (!json_parse(&plan->arena, bytes_of(entry.text), &rule, &plan->err) || rule.type != VALUE_OBJECT)
        return plan_fail(plan, entry.at, "expected a JSON object, as in {\"action\": \"%s\"}", event);
    VECTOR_ADD(&entries->all, (struct entry){entry.at, EVENTS ".event", event, item});
    EACH_MEMBER(member, rule) {
        struct bytes text = value_bytes(member->value);
        if (!text.data || strlen(text.data) != text.len)
            return plan_fail(plan, entry.at, "a rule's values must be strings");
        if (!bytes_is(member->key, "action"))
            VECTOR_ADD(&entries->all,
                       (struct entry){entry.at, arena_printf(&plan->arena, EVENTS ".%s", member->key.data),
                                      text.data, item});
        else if (!bytes_is(text, event))
            return plan_fail(plan, entry.at, "the name says %s, but the action is another", event);
    }
    return true;
}

static bool read_old_line(struct plan *plan, const struct line *line, struct entries *entries)
{
    struct arena *arena = &plan->arena;
    struct bytes text = bytes_of(line->text), key = bytes_trim(bytes_cut(&text, '='));
    if (!text.data)
        return plan_fail(plan, line->at, "expected NAME = VALUE");
    struct entry entry = {line->at, arena_copy(arena, key).data, arena_copy(arena, bytes_trim(text)).data};
    if (has_prefix(entry.path, OLD_RULES))
        return read_old_rule(plan, entry, entries);
    if (bytes_is(key, OLD_PREFIX "body.encoding_of_payload_field"))
        entry.path = PREFIX "body.encoding";
    else if (has_prefix(entry.path, OLD_PREFIX))
        entry.path = arena_printf(arena, PREFIX "%s", entry.path + strlen(OLD_PREFIX));
    else if (has_prefix(entry.path, PREFIX))
        return plan_fail(plan, line->at, "the file mixes \"" PREFIX "\" and \"" OLD_PREFIX "\" settings");
    if (has_prefix(entry.path, PREFIX) && (has_trailing_comment(entry.text) || *entry.text == '"'))
        return plan_fail(plan, line->at,
                         "this form has no quotes, and no comments after a value; remove them");
    VECTOR_ADD(&entries->all, entry);
    return true;
}

/* Takes the entries from `first` up to `end`, which make one rule. */
static bool take_rule(struct plan *plan, struct webhook *webhook, const struct entry *first,
                      const struct entry *end)
{
    const struct entry *event = NULL, *topic = NULL;
    for (const struct entry *entry = first; entry < end; entry++) {
        const struct entry **slot = strcmp(entry->path, EVENTS ".event") == 0   ? &event
                                    : strcmp(entry->path, EVENTS ".topic") == 0 ? &topic
                                                                                : NULL;
        if (!slot || *slot || !entry->text)
            return plan_fail(plan, entry->at, "a rule has one event and at most one topic, and nothing else");
        *slot = entry;
    }
    if (!event)
        return plan_fail(plan, first->at, "the rule names no event");
    struct value rule = OBJECT(&plan->arena, {"event", value_text(event->text)});
    if (!plan_check(plan, event->at, EVENTS, value_array(&rule, 1))) {
        plan_skip(plan, event->at, "this rule", "Weir's webhook has no such event");
        return true;
    }
    if (topic && strcmp(event->text, "on_message_publish") != 0)
        plan_skip(plan, TAKE(topic)->at, "topic", "it has no effect on this event");
    if (topic)
        rule = value_with(&plan->arena, rule, "topic", value_text(topic->text));
    builder_add(&webhook->events, rule);
    return plan_check(plan, (topic ?: event)->at, EVENTS, value_array(&rule, 1));
}

static bool take_switch(struct plan *plan, struct webhook *webhook, const struct entry *entry)
{
    struct bytes text = bytes_of(entry->text);
    webhook->enabled = bytes_is_nocase(text, "true") || bytes_is_nocase(text, "yes");
    return webhook->enabled || bytes_is_nocase(text, "false") || bytes_is_nocase(text, "no") ||
           plan_fail(plan, entry->at, "enable: expected true or false");
}

static bool take_setting(struct plan *plan, struct webhook *webhook, const struct entry *entry)
{
    struct bytes path = bytes_of(entry->path);
    struct value value = value_text(entry->text), number;
    if (value_is_set(value_find(webhook->seen.value, path)))
        return plan_fail(plan, entry->at, "%s is given twice; remove one", entry->path);
    builder_append(&webhook->seen, path, value_bool(true));
    if (bytes_is(path, EVENTS) || !entry->text)
        return (bytes_is(path, EVENTS) && !entry->text) ||
               plan_fail(plan, entry->at, "only events is an array, and it must be");
    if (bytes_is(path, PREFIX "include"))
        return plan_fail(plan, entry->at, "includes are not followed; put that file's settings here");
    if (bytes_is(path, PREFIX "enable"))
        return take_switch(plan, webhook, entry);
    if (has_prefix(entry->path, HEADERS)) {
        builder_append(&webhook->headers, bytes_skip(path, strlen(HEADERS)), value);
        return true;
    }
    if (bytes_is(path, PREFIX "pool_size")) {
        value = decode_number(value_bytes(value), &number) ? number : value;
    } else if (!bytes_is(path, PREFIX "url") && !bytes_is(path, PREFIX "body.encoding")) {
        plan_skip(plan, entry->at, entry->path, "Weir's webhook has no such setting");
        return true;
    }
    plan_set(plan, entry->path, value);
    return plan_check(plan, entry->at, entry->path, value);
}

static bool take_entries(struct plan *plan, struct webhook *webhook, const struct entries *entries)
{
    for (uint32_t i = 0, end = 1; i < entries->all.count; i = end++) {
        const struct entry *entry = &entries->all.items[i];
        while (entry->item && end < entries->all.count && entries->all.items[end].item == entry->item)
            end++;
        if (!has_prefix(entry->path, PREFIX)) {
            if (!entry->item)
                plan_skip(plan, entry->at, entry->path, "only the webhook's settings are");
            continue;
        }
        webhook->at = webhook->at ?: entry->at;
        if (entry->item ? !take_rule(plan, webhook, entry, entry + (end - i))
                        : !take_setting(plan, webhook, entry))
            return false;
    }
    return true;
}

/* A webhook that sends nothing in NanoMQ must send nothing in Weir. */
static void finish(struct plan *plan, const struct webhook *webhook, struct value former)
{
    plan_set(plan, EVENTS, webhook->events.value.len ? webhook->events.value : UNDEFINED);
    plan_set(plan, PREFIX "headers", webhook->headers.value.len ? webhook->headers.value : UNDEFINED);
    struct value table = value_get(plan->settings, "webhook");
    if (webhook->enabled && value_is_set(value_get(table, "url")) && webhook->events.value.len)
        return;
    plan->dormant = OBJECT(&plan->arena, {"webhook", table});
    plan_set(plan, "webhook", former);
    if (webhook->at)
        plan_note(plan, webhook->at, "the webhook %s, so it is written as comments",
                  !webhook->enabled           ? "is not enabled"
                  : webhook->events.value.len ? "has no url"
                                              : "has no rule");
}

static bool read_nanomq(struct plan *plan, const struct input *input)
{
    const struct line *lines = input->lines;
    struct arena *arena = &plan->arena;
    bool is_old = false;
    for (const struct line *line = lines; line; line = line->next)
        is_old |= has_prefix(line->text, OLD_PREFIX);
    SCOPED(entries) entries = {0};
    for (const struct line *line = lines; is_old && line; line = line->next)
        if (!read_old_line(plan, line, &entries))
            return false;
    struct webhook webhook = {NULL, !is_old, builder_object(arena), builder_object(arena),
                              builder_array(arena)};
    struct value former = value_get(plan->settings, "webhook");
    plan_set(plan, "webhook", UNDEFINED);
    if ((!is_old && !hocon_read(plan, lines, &entries)) || !take_entries(plan, &webhook, &entries))
        return false;
    finish(plan, &webhook, former);
    return true;
}

/* A name is followed by a sign, where Mosquitto has a value. */
static bool is_nanomq(const struct line *first)
{
    const char *rest = first->text + strcspn(first->text, BLANKS "={");
    rest += strspn(rest, BLANKS);
    if (!*rest && first->next)
        rest = first->next->text;
    return *rest == '=' || *rest == '{' || has_prefix(first->text, "//");
}

const struct format nanomq_format = {"nanomq", is_nanomq, read_nanomq};
