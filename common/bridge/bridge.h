/* bridge: calls into the libraries that have no C interface. Only common/ includes this. */
#pragma once

#include "common/error.h"
#include "common/value.h"

/* simdjson. The parse returns NULL, or the reason it failed. */
const char *bridge_parse_json(struct arena *arena, const char *text, size_t len, struct value *out);
extern const char bridge_json_too_deep[]; /* one such reason */
bool bridge_is_utf8(const char *text, size_t len);

/* toml++. `lines` gets an object of each key's dotted path and its line. */
bool bridge_parse_toml(struct arena *arena, struct bytes text, struct value *out, struct builder *lines,
                       struct error *err);

/* <charconv>. Writers return the length; readers take all of the text or nothing. */
size_t bridge_write_uint(char *out, size_t size, uint64_t number);
size_t bridge_write_float(char *out, size_t size, double number, bool without_exponent);
bool bridge_read_uint(const char *text, size_t len, uint64_t *out);
bool bridge_read_float(const char *text, size_t len, double *out);
