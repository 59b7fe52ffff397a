#include "mqttd/schema.h"

#include "proto/catalog.h"

static const char *const migrations[] = {
    CATALOG_SCHEMA

    /* `start` is the first sequence number of the batch's epoch. */
    "CREATE TABLE feed (last INTEGER PRIMARY KEY, first INT, epoch INT, start INT, rules INT, records BLOB);"

    /* Of the access catalog, as of its last change. */
    "CREATE TABLE access_digest (one INTEGER PRIMARY KEY, digest INT);"

    "CREATE TABLE retained (number INTEGER PRIMARY KEY, parcel BLOB);"

    /* `left_at` is 0 while a client is connected. Deliveries before `sent` may have reached it. */
    "CREATE TABLE sessions (number INTEGER PRIMARY KEY, tenant TEXT, id TEXT, expiry INT, left_at INT,"
    "                       sent INT, will BLOB, identity BLOB);"
    "CREATE TABLE subscriptions (session INT, filter TEXT, options INT, identifier INT,"
    "                            UNIQUE (session, filter));"
    "CREATE TABLE receipts (session INT, id INT, UNIQUE (session, id));"

    /* A message is stored once, however many sessions it is for, and goes with its last delivery. */
    "CREATE TABLE parcels (number INTEGER PRIMARY KEY, content BLOB);"
    "CREATE TABLE deliveries (session INT, sequence INT, parcel INT, flags INT, identifiers BLOB,"
    "                         UNIQUE (session, sequence));"
    "CREATE INDEX deliveries_by_parcel ON deliveries (parcel);"
    "CREATE TRIGGER last_delivery AFTER DELETE ON deliveries"
    "    WHEN NOT EXISTS (SELECT 1 FROM deliveries WHERE parcel = old.parcel)"
    "    BEGIN DELETE FROM parcels WHERE number = old.parcel; END;",

    NULL,
};

const struct store_spec mqttd_schema = {.name = "mqttd", .migrations = migrations};
