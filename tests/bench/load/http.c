#include "http.h"

#include "base.h"
#include "connection.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char answer[] = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";

static http_row_handler handle_row;

/* What follows the name, which includes its colon; NULL if no line of the head starts with it. */
static const char *find_header(const char *head, const char *end, const char *name)
{
    size_t length = strlen(name);
    for (const char *line = head; line && line + length < end;
         line = memchr(line, '\n', (size_t)(end - line)))
        if (strncasecmp(++line, name, length) == 0)
            return line + length;
    return NULL;
}

/* No string in a reading holds a brace, so counting them finds the objects. */
static void split_array(const char *body, size_t size, int64_t time)
{
    size_t start = 0;
    int depth = 0;
    for (size_t i = 0; i < size; i++) {
        if (body[i] == '{' && depth++ == 0)
            start = i;
        else if (body[i] == '}' && --depth == 0)
            handle_row(body + start, i + 1 - start, time);
    }
}

/* Returns the request's size, or 0 if it is not all there yet. */
static size_t read_request(struct connection *connection, const char *data, size_t size, int64_t time)
{
    const char *gap = memmem(data, size, "\r\n\r\n", 4);
    if (!gap)
        return 0;
    const char *body = gap + 4;
    const char *length = find_header(data, body, "Content-Length:");
    if (!length && find_header(data, body, "Transfer-Encoding:"))
        fail("a request came in chunks; the receiver needs Content-Length");

    size_t body_size = length ? strtoul(length, NULL, 10) : 0;
    size_t head_size = (size_t)(body - data);
    if (size - head_size < body_size) {
        if (size == head_size && find_header(data, body, "Expect:"))
            connection_queue(connection, go_on, sizeof go_on - 1);
        connection_acknowledge(connection);
        return 0;
    }
    if (body_size && *body == '[')
        split_array(body, body_size, time);
    else if (body_size)
        handle_row(body, body_size, time);
    connection_queue(connection, answer, sizeof answer - 1);
    return head_size + body_size;
}

static size_t read_requests(struct connection *connection, const char *data, size_t size, int64_t time)
{
    size_t used = 0;
    for (size_t step; (step = read_request(connection, data + used, size - used, time));)
        used += step;
    return used;
}

void http_serve(int fd, http_row_handler handler)
{
    handle_row = handler;
    connection_listen(fd, read_requests);
}
