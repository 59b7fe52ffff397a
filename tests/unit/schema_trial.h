/* Registers schemas and functions as the API would, and asks protoc what it makes of a message. */
#pragma once

#include <stdio.h>

#include "common/encode.h"
#include "common/file.h"
#include "ruled/formats/definition.h"
#include "tests/unit/unit.h"

static struct arena schema_arena;

/* NULL, or why it was refused. */
static inline const char *register_definition(struct value doc)
{
    struct error err;
    struct definition *definition = definition_compile(doc, &err);
    if (!definition)
        return arena_printf(&schema_arena, "%s", err.message);
    definition_free(definition_swap(definition->type, definition->name, definition));
    return NULL;
}

static inline const char *register_script(const char *type, const char *name, const char *source)
{
    return register_definition(OBJECT(&schema_arena, {"type", value_text(type)}, {"name", value_text(name)},
                                      {"content", value_text(source)}));
}

/* What protoc writes to its standard output. */
static inline struct bytes run_protoc(const char *schema, const char *options, struct bytes input)
{
    char dir[] = "/tmp/weir-test-XXXXXX";
    struct error err;
    struct bytes output;
    ck_assert(mkdtemp(dir));
    const char *source = arena_printf(&schema_arena, "%s/t.proto", dir);
    const char *in = arena_printf(&schema_arena, "%s/in", dir),
               *out = arena_printf(&schema_arena, "%s/out", dir);
    ck_assert(file_replace(source, bytes_of(schema), 0600, &err) && file_replace(in, input, 0600, &err));
    const char *command = arena_printf(&schema_arena, "cd %s && protoc %s t.proto <in >out", dir, options);
    ck_assert_msg(system(command) == 0, "%s", command); /* NOLINT(cert-env33-c) */
    ck_assert(file_read(&schema_arena, out, &output, &err));
    ck_assert(!remove(source) && !remove(in) && !remove(out) && !remove(dir));
    return output;
}

static inline const char *register_protobuf(const char *name, const char *schema)
{
    SCOPED(buffer) set = {0};
    encode_base64(&set, run_protoc(schema, "--include_imports -o/dev/stdout", BYTES("")));
    return register_definition(OBJECT(&schema_arena, {"type", value_text("protobuf")},
                                      {"name", value_text(name)},
                                      {"descriptors", value_string(buffer_bytes(&set))}));
}
