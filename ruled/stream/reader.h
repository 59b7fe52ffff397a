/* reader: takes a file, or a directory's files, through a rule or into a lookup table, a few rows a turn.
 * It also plays a simulator's rows.
 *
 * A rule's reader waits while the rule's actions are behind, and its position is in the same checkpoint as
 * the rows that came of it, so each row counts once across a crash. */
#pragma once

#include "ruled/stream/stream_rule.h"

struct reader;

struct reader *reader_for_table(struct stream *table);
/* For an installed rule. It takes over the position of a reader that is about to be freed, if that has the
 * same query. */
struct reader *reader_for_rule(struct rule *rule, struct intake *intake);
void reader_free(struct reader *reader); /* accepts NULL */

/* Why it cannot read, or NULL. Both accept NULL. */
const char *reader_trouble(const struct reader *reader);
bool reader_has_given_up(const struct reader *reader);

/* Once the stored rules are installed. */
MUST_USE bool readers_recover(struct error *err);
/* Whether a table is being read for the first time. No message may meet the rules before it is whole. */
bool readers_are_loading(void);
