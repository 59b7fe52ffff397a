/* disk: what the drivers that write files share. */
#pragma once

#include "sinkd/blocking.h"
#include "sinkd/driver.h"

void disk_run(struct job *job); /* on threads that all of a driver's connectors share */

/* Ends the probe by whether a file could be made at `path`, which must last until then. Makes its folders. */
void disk_probe(const char *path, struct probe *probe);

/* Sets *err from errno, as ERR_FULL if there is no room, and returns false. */
bool disk_fail(struct error *err, const char *verb, const char *path);

/* A driver's prepare(), for actions without parameters. */
const void *disk_prepare(void *connector, const void *parameters, struct setup *setup, struct error *err);
