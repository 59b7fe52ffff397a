/* multi: runs libcurl's transfers on the loop. Each multi has its own pool of connections. */
#pragma once

#include <curl/curl.h>

#include "common/base.h"

struct multi;

/* `done` is called once for each transfer, after its handle has been taken out, and never from multi_start().
 */
struct multi *multi_new(size_t kept_connections, void (*done)(CURL *easy, CURLcode result));
void multi_free(struct multi *multi); /* with no transfer under way */

CURL *multi_new_handle(struct multi *multi); /* the caller's, to clean up before multi_free() */
void multi_start(struct multi *multi, CURL *easy);
