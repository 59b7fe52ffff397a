#include "sinkd/redis/topology.h"

#include "common/clock.h"
#include "common/encode.h"
#include "common/vector.h"

enum {
    SERVER_PORT = 6379,
    SENTINEL_PORT = 26379,
    CLUSTER_SLOTS = 16384,
    /* A master that has been replaced goes on taking writes, which are then lost, until it hears of it. */
    TRUST_SENTINELS_MS = 1000,
};

struct topology {
    const struct redis_server *settings;
    struct arena *arena;
    struct greeting to_servers, to_sentinels;
    VECTOR(struct server *) servers; /* those of the settings first */
    size_t seeds;

    struct server **owners; /* by slot */
    int64_t trusted_until;

    struct list waiting;
    struct exchange question;
    size_t informant, tries;
    struct error fault; /* of the last answer */
};

bool topology_is_cluster(const struct topology *topology)
{
    return topology->settings->redis_type == REDIS_CLUSTER;
}

size_t topology_slots(const struct topology *topology)
{
    return topology_is_cluster(topology) ? CLUSTER_SLOTS : 1;
}

struct server *topology_owner(const struct topology *topology, size_t slot)
{
    return topology->owners[slot];
}

/* CRC-16/XMODEM of the key, or of its first {tag}. */
static size_t slot_of(struct bytes key)
{
    struct bytes rest = key;
    bytes_cut(&rest, '{');
    struct bytes tag = bytes_cut(&rest, '}'), hashed = rest.data && tag.len ? tag : key;
    uint16_t crc = 0;
    for (size_t i = 0; i < hashed.len; i++) {
        unsigned top = (crc >> 8) ^ (uint8_t)hashed.data[i];
        top ^= top >> 4;
        crc = (uint16_t)(crc << 8 ^ top << 12 ^ top << 5 ^ top);
    }
    return crc % CLUSTER_SLOTS;
}

struct server *topology_route(const struct topology *topology, struct bytes key)
{
    return topology->owners[topology_is_cluster(topology) ? slot_of(key) : 0];
}

static struct server *server_at(struct topology *topology, struct endpoint at,
                                const struct greeting *greeting)
{
    VECTOR_EACH(known, &topology->servers)
        if ((*known)->greeting == greeting && (*known)->endpoint.port == at.port &&
            bytes_equal((*known)->endpoint.host, at.host))
            return *known;
    struct server *server = ARENA_NEW(topology->arena, server);
    *server = (struct server){{arena_copy(topology->arena, at.host), at.port}, greeting};
    VECTOR_ADD(&topology->servers, server);
    return server;
}

/* A server that names no host means its own. NULL if that is no port. */
static struct server *named_server(struct topology *topology, const struct server *by, struct bytes host,
                                   int64_t port)
{
    struct endpoint at = {host.len ? host : by->endpoint.host, (int)port};
    return port > 0 && port <= UINT16_MAX ? server_at(topology, at, &topology->to_servers) : NULL;
}

static int64_t number_in(struct bytes text)
{
    struct value number;
    return decode_number(text, &number) && number.type == VALUE_INT ? number.integer : -1;
}

struct server *topology_follow(struct topology *topology, const struct server *from, const char *error)
{
    struct bytes rest = bytes_of(error), word = bytes_cut(&rest, ' ');
    bytes_cut(&rest, ' ');
    const char *colon = rest.len ? strrchr(rest.data, ':') : NULL;
    if (!topology_is_cluster(topology) || !colon || !(bytes_is(word, "MOVED") || bytes_is(word, "ASK")))
        return NULL;
    if (bytes_is(word, "MOVED"))
        topology->trusted_until = 0;
    return named_server(topology, from, bytes_head(rest, (size_t)(colon - rest.data)),
                        number_in(bytes_of(colon + 1)));
}

static size_t count_informants(const struct topology *topology)
{
    return topology_is_cluster(topology) ? topology->servers.count : topology->seeds;
}

static struct server *informant_of(const struct topology *topology)
{
    return topology->servers.items[topology->informant % count_informants(topology)];
}

static const redisReply *item_of(const redisReply *list, size_t index)
{
    static const redisReply none = {.type = REDIS_REPLY_NIL};
    return list->type == REDIS_REPLY_ARRAY && index < list->elements ? list->element[index] : &none;
}

static struct bytes text_of(const redisReply *reply)
{
    return (struct bytes){reply->str, reply->len};
}

static bool read_master(struct topology *topology, const redisReply *reply, struct error *err)
{
    struct server *master = named_server(topology, informant_of(topology), text_of(item_of(reply, 0)),
                                         number_in(text_of(item_of(reply, 1))));
    topology->owners[0] = master ?: topology->owners[0];
    return master || error_set(err, ERR_UNAVAILABLE, "parameters.sentinel: no master is named \"%s\"",
                               topology->settings->sentinel);
}

/* For a slot that nobody serves, the informant will say so. */
static void read_slots(struct topology *topology, const redisReply *ranges)
{
    struct server *informant = informant_of(topology);
    for (size_t slot = 0; slot < CLUSTER_SLOTS; slot++)
        topology->owners[slot] = informant;
    for (size_t i = 0; i < ranges->elements; i++) {
        const redisReply *range = item_of(ranges, i), *master = item_of(range, 2);
        struct server *owner =
            named_server(topology, informant, text_of(item_of(master, 0)), item_of(master, 1)->integer);
        long long last = MIN(item_of(range, 1)->integer, CLUSTER_SLOTS - 1);
        for (long long slot = MAX(item_of(range, 0)->integer, 0); owner && slot <= last; slot++)
            topology->owners[slot] = owner;
    }
}

static void on_answer(struct exchange *question, const redisReply *reply)
{
    struct topology *topology = CONTAINER_OF(question, topology, question);
    if (resp_error(reply))
        error_set(&topology->fault, ERR_UNAVAILABLE, "%s", reply->str);
    else if (topology_is_cluster(topology))
        read_slots(topology, reply);
    else
        read_master(topology, reply, &topology->fault);
}

static void ask(struct topology *topology);

static void on_asked(struct exchange *question, const char *failure)
{
    struct topology *topology = CONTAINER_OF(question, topology, question);
    if (failure)
        error_set(&topology->fault, ERR_UNAVAILABLE, "%s", failure);
    bool failed = topology->fault.code;
    topology->informant += failed;
    if (failed && ++topology->tries < count_informants(topology)) {
        ask(topology);
        return;
    }
    bool is_known = topology->owners[0];
    topology->trusted_until = !is_known ? 0
                              : topology_is_cluster(topology) && !failed
                                  ? FOREVER
                                  : clock_steady() + TRUST_SENTINELS_MS;
    struct list waiting = topology->waiting;
    topology->waiting = (struct list){0};
    LIST_EACH(lookup, &waiting, lookup, node)
        lookup->done(lookup, failed && (!is_known || lookup->wants_news) ? topology->fault.message : NULL);
}

static void ask(struct topology *topology)
{
    struct exchange *question = &topology->question;
    *question = (struct exchange){.replies = 1, on_answer, on_asked};
    topology->fault.code = ERR_NONE;
    if (topology_is_cluster(topology))
        RESP_COMMAND(&question->request, BYTES("CLUSTER"), BYTES("SLOTS"));
    else
        RESP_COMMAND(&question->request, BYTES("SENTINEL"), BYTES("GET-MASTER-ADDR-BY-NAME"),
                     bytes_of(topology->settings->sentinel));
    server_exchange(informant_of(topology), question);
}

void topology_await(struct topology *topology, struct lookup *lookup)
{
    if (topology->settings->redis_type == REDIS_SINGLE ||
        (!lookup->wants_news && clock_steady() < topology->trusted_until)) {
        lookup->done(lookup, NULL);
        return;
    }
    bool is_first = !topology->waiting.first;
    list_append(&topology->waiting, &lookup->node);
    if (is_first) {
        topology->tries = 0;
        ask(topology);
    }
}

/* Its name may lead elsewhere by now, and the informant may be cut off from the others. */
void topology_doubt(struct topology *topology, struct server *failed)
{
    server_hang_up(failed);
    topology->trusted_until = 0;
    topology->informant += !topology->waiting.first;
}

/* What the URL gives, if it does; else the setting. */
static struct bytes url_part_or(struct arena *arena, struct bytes part, const char *setting)
{
    SCOPED(buffer) decoded = {0};
    if (!part.len)
        return bytes_of(setting);
    return decode_percent(&decoded, part) ? arena_copy(arena, buffer_bytes(&decoded)) : part;
}

static void add_login(struct greeting *greeting, struct arena *arena, struct bytes user,
                      struct bytes password, struct bytes database)
{
    SCOPED(buffer) commands = {0};
    bool logs_in = user.len || password.len, selects = !bytes_is(database, "0");
    if (user.len)
        RESP_COMMAND(&commands, BYTES("AUTH"), user, password);
    else if (password.len)
        RESP_COMMAND(&commands, BYTES("AUTH"), password);
    if (selects)
        RESP_COMMAND(&commands, BYTES("SELECT"), database);
    if (!commands.len) /* its answer shows that the connection stands */
        RESP_COMMAND(&commands, BYTES("PING"));
    greeting->commands = arena_copy(arena, buffer_bytes(&commands));
    greeting->replies = logs_in && selects ? 2 : 1;
}

static void prepare_greetings(struct topology *topology, const struct redis_config *config,
                              const struct url *url)
{
    struct arena *arena = topology->arena;
    const struct redis_server *settings = topology->settings;
    struct greeting bare = {config, config->ssl};
    bare.ssl.enable |= bytes_is_nocase(url->scheme, "rediss");
    topology->to_servers = topology->to_sentinels = bare;
    add_login(
        &topology->to_servers, arena, url_part_or(arena, url->user, settings->username),
        url_part_or(arena, url->password, settings->password),
        url_part_or(arena, bytes_skip(url->path, 1), arena_printf(arena, "%d", (int)settings->database)));
    add_login(&topology->to_sentinels, arena, bytes_of(settings->sentinel_username),
              bytes_of(settings->sentinel_password), BYTES("0"));
}

static void add_seed(struct topology *topology, struct endpoint at)
{
    bool is_sentinel = topology->settings->redis_type == REDIS_SENTINEL;
    at.port = at.port ?: is_sentinel ? SENTINEL_PORT : SERVER_PORT;
    server_at(topology, at, is_sentinel ? &topology->to_sentinels : &topology->to_servers);
    topology->seeds = topology->servers.count;
}

struct topology *topology_open(const struct redis_config *config, struct arena *arena, struct error *err)
{
    struct topology *topology = ARENA_NEW(arena, topology);
    *topology = (struct topology){&config->parameters, arena};
    struct url url = {0};
    if (config->url && !url_parse(bytes_of(config->url), &url, err))
        return NULL;
    prepare_greetings(topology, config, &url);
    if (config->url)
        add_seed(topology, url.endpoint);
    struct bytes rest = bytes_of(config->parameters.server);
    for (struct endpoint at; rest.data && endpoint_parse(bytes_trim(bytes_cut(&rest, ',')), &at, err);)
        add_seed(topology, at);

    topology->owners = arena_zalloc(arena, topology_slots(topology) * sizeof(struct server *));
    if (config->parameters.redis_type == REDIS_SINGLE)
        topology->owners[0] = informant_of(topology);
    return topology;
}

void topology_close(struct topology *topology)
{
    VECTOR_EACH(server, &topology->servers)
        server_hang_up(*server);
    free(topology->servers.items);
}
