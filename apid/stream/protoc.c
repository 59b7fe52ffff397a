#include "apid/stream/protoc.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/encode.h"
#include "common/file.h"
#include "common/json.h"
#include "common/loop.h"

enum { TIME_LIMIT_MS = 10000 };

#define SOURCE "schema.proto"
#define SET "schema.set"
#define COMPLAINTS "complaints"
#define STANDARD_IMPORTS "google/protobuf/"

struct job {
    uv_process_t process; /* first, so that closing it frees the job */
    struct timer timer;
    struct request *request;
    result_fn *then;
    handler_fn *otherwise;
    const char *dir;
};

static struct bytes skip_past(struct bytes text, const char *end)
{
    const char *at = memmem(text.data, text.len, end, strlen(end));
    return bytes_skip(text, at ? (size_t)(at - text.data) + strlen(end) : text.len);
}

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static bool is_string(struct bytes token)
{
    return token.len && (token.data[0] == '"' || token.data[0] == '\'');
}

/* A word, a string with its quotes, or one other character. Empty at the end. */
static struct bytes take_token(struct bytes *text)
{
    struct bytes rest = bytes_trim(*text);
    while (bytes_start(rest, BYTES("//")) || bytes_start(rest, BYTES("/*")))
        rest = bytes_trim(skip_past(bytes_skip(rest, 2), rest.data[1] == '/' ? "\n" : "*/"));
    size_t len = 1;
    while (len < rest.len &&
           (is_string(rest) ? rest.data[len] != rest.data[0]
                            : is_word_character(rest.data[0]) && is_word_character(rest.data[len])))
        len += rest.data[len] == '\\' ? 2 : 1;
    len += is_string(rest);
    *text = bytes_skip(rest, len);
    return bytes_head(rest, len);
}

/* protoc always searches the directory that holds the standard imports, and that holds much else. Escapes and
 * strings in a row cannot lead out of the prefix, since protoc refuses a path that has ".." in it. */
static bool check_imports(struct bytes source, struct error *err)
{
    for (struct bytes token; (token = take_token(&source)).len;) {
        if (!bytes_is(token, "import"))
            continue;
        do
            token = take_token(&source);
        while (bytes_is(token, "public") || bytes_is(token, "weak") || bytes_is(token, "import"));
        if (is_string(token) && !bytes_start(bytes_skip(token, 1), BYTES(STANDARD_IMPORTS)))
            return error_set(err, ERR_INVALID,
                             "a schema can import only " STANDARD_IMPORTS "*.proto; paste in %.*s",
                             SHOW(bytes_head_of_text(token, 100)));
    }
    return true;
}

static const char *path_of(const struct job *job, const char *name)
{
    return arena_printf(&job->request->arena, "%s/%s", job->dir, name);
}

static void remove_files(const struct job *job)
{
    unlink(path_of(job, SOURCE));
    unlink(path_of(job, SET));
    unlink(path_of(job, COMPLAINTS));
    rmdir(job->dir);
}

static bool read_outcome(const struct job *job, int64_t status, int signal_number, struct value *set)
{
    struct request *request = job->request;
    struct bytes text;
    if (signal_number)
        return error_set(&request->err, ERR_INVALID,
                         "the schema is too much for protoc, which has %d seconds", TIME_LIMIT_MS / 1000);
    if (!file_read(&request->arena, path_of(job, status ? COMPLAINTS : SET), &text, &request->err))
        return false;
    if (status) {
        const char *first = strstr(text.data, SOURCE ":"); /* warnings may precede it */
        return error_set(&request->err, ERR_INVALID, "%.*s",
                         SHOW(bytes_head_of_text(bytes_trim(first ? bytes_of(first) : text), 400)));
    }
    SCOPED(buffer) base64 = {0};
    encode_base64(&base64, text);
    *set = value_string(arena_copy(&request->arena, buffer_bytes(&base64)));
    return true;
}

static void on_exited(uv_process_t *process, int64_t status, int signal_number)
{
    struct job *job = CONTAINER_OF(process, job, process);
    struct value set = UNDEFINED;
    bool is_made = read_outcome(job, status, signal_number, &set);
    timer_stop(&job->timer);
    remove_files(job);
    loop_close_and_free(process);
    request_settle(job->request,
                   is_made ? job->then(job->request, set) : job->otherwise && job->otherwise(job->request));
}

static void on_time_limit(struct timer *timer)
{
    uv_process_kill(&CONTAINER_OF(timer, job, timer)->process, SIGKILL);
}

static int spawn(struct job *job)
{
    int complaints = open(path_of(job, COMPLAINTS), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    uv_stdio_container_t stdio[] = {{UV_IGNORE}, {UV_IGNORE}, {UV_INHERIT_FD, .data.fd = complaints}};
    uv_process_options_t options = {
        .exit_cb = on_exited,
        .file = "protoc",
        .args = (char *[]){"protoc", "--include_imports", "--descriptor_set_out", SET, SOURCE, NULL},
        .env = (char *[]){NULL},
        .cwd = job->dir,
        .stdio_count = ARRAY_LEN(stdio),
        .stdio = stdio,
    };
    int failure = uv_spawn(uv_default_loop(), &job->process, &options);
    close(complaints);
    return failure;
}

bool protoc_compile(struct request *request, struct bytes source, result_fn *then, handler_fn *otherwise)
{
    source = json_trim(source);
    if (!check_imports(source, &request->err))
        return false;
    struct job draft = {.timer.run = on_time_limit, .request = request, .then = then, .otherwise = otherwise};
    draft.dir = mkdtemp((char *)arena_printf(&request->arena, "/tmp/weir-protoc-XXXXXX"));
    if (!draft.dir)
        return error_set(&request->err, ERR_SYSTEM, "cannot make a directory in /tmp: %s", strerror(errno));
    if (!file_replace(path_of(&draft, SOURCE), source, 0600, &request->err)) {
        remove_files(&draft);
        return false;
    }
    struct job *job = NEW(job);
    *job = draft;
    int failure = spawn(job);
    if (failure) {
        remove_files(job);
        loop_close_and_free(&job->process);
        return error_set(&request->err, ERR_SYSTEM, "cannot run protoc, of the package protobuf-compiler: %s",
                         uv_strerror(failure));
    }
    timer_start(&job->timer, TIME_LIMIT_MS);
    return true;
}
