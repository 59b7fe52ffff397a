/* body: the document that create and edit send, from a file, from words, or from an editor. */
#pragma once

#include "ctl/job.h"

#define BODY_HELP                                                                       \
    "A FILE holds the object as JSON, as the API takes it; - is standard input.\n"      \
    "KEY=TEXT sets one member, KEY:=JSON sets it to a number, a boolean or more, and\n" \
    "KEY@=FILE to the text of a file. A dot in KEY reaches into a member.\n"

/* Lays the job's words from `first` on over *body. A file takes the place of all that came before it. */
MUST_USE bool body_from_words(struct job *job, int first, struct value *body);

/* Has the user edit *body. *draft is the file that holds the result, for the caller to remove. */
MUST_USE bool body_from_editor(struct job *job, struct value *body, const char **draft);
