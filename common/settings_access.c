/* The settings of who may connect, and to which tenant. */
#include "common/settings.h"

static bool check_web_url(struct bytes url, struct error *err)
{
    return bytes_start(url, BYTES("http://")) || bytes_start(url, BYTES("https://")) ||
           error_set(err, ERR_INVALID, "expected an http:// or https:// URL");
}

static const struct field jwt_fields[] = {
    FIELD(auth_jwt_settings, secret, .secret = true,
          .doc = "For HS256, HS384 and HS512; or a reference to it."),
    FIELD(auth_jwt_settings, public_key_file, .doc = "An RSA, EC or Ed25519 public key, as PEM."),
    FIELD(auth_jwt_settings, jwks_url, .check = check_web_url, .doc = "Where the issuer lists its keys."),
    FIELD(auth_jwt_settings, jwks_refresh, .preset = "5m", .min = 1000, .doc = "How often they are fetched."),
    FIELD(auth_jwt_settings, ca_file, .doc = "Who may certify that server. By default, the system's list."),
    FIELD(auth_jwt_settings, claims, .preset = "{\"sub\": \"${username}\"}", .doc = "What a token must say."),
    FIELD(auth_jwt_settings, acl_claim, .preset = "acl", .doc = "The claim that holds access rules."),
    {0},
};

static const struct field http_fields[] = {
    FIELD(auth_http_settings, url, .check = check_web_url, .doc = "A service that says who may connect."),
    FIELD(auth_http_settings, method, .choices = CHOICES("post", "get"), .preset = "post",
          .doc = "A GET has no body."),
    FIELD(auth_http_settings, headers, .referable = true, .doc = "Templates, or references to secrets."),
    FIELD(auth_http_settings, body,
          .preset =
              "{\"username\": \"${username}\", \"password\": \"${password}\", \"clientid\": \"${clientid}\", "
              "\"tenant\": \"${tenant}\"}",
          .doc = "Templates, sent as a JSON object."),
    FIELD(auth_http_settings, ca_file, .doc = "Who may certify the service. By default, the system's list."),
    FIELD(auth_http_settings, timeout, .preset = "5s", .min = 10, .max = 60000,
          .doc = "After this the client is refused."),
    FIELD(auth_http_settings, cache_ttl, .preset = "1m", .min = 1000, .doc = "How long a yes is remembered."),
    FIELD(auth_http_settings, cache_size, .preset = "16384", .min = 1, .max = 1000000,
          .doc = "How many answers are."),
    {0},
};

const struct field auth_fields[] = {
    FIELD(auth_settings, enabled, .preset = "true",
          .doc = "If false, anyone may connect and do anything, in the default tenant."),
    FIELD(auth_settings, allow_anonymous, .preset = "false",
          .doc = "Admits MQTT clients without credentials."),
    FIELD(auth_settings, use_certificate_name, .preset = "false",
          .doc = "A client certificate's common name is its username, and needs no password."),
    FIELD(auth_settings, superusers,
          .doc = "Proven names in the default tenant to which no access rule applies."),
    FIELD(auth_settings, jwt, .fields = jwt_fields, .doc = "Tokens in the place of passwords."),
    FIELD(auth_settings, http, .fields = http_fields, .doc = "A service that checks passwords."),
    {0},
};

static bool check_listener(struct bytes name, struct error *err)
{
    return bytes_is(name, "tcp") || bytes_is(name, "tls") || bytes_is(name, "ws") || bytes_is(name, "wss") ||
           error_set(err, ERR_INVALID, "expected one of tcp, tls, ws, wss");
}

static const struct field tenant_rule_fields[] = {
    FIELD(tenant_rule, expression, .required = true, .min = 1,
          .doc = "The tenant's name, with any ${username} or ${clientid}."),
    FIELD(tenant_rule, listener, .check = check_listener, .doc = "The rule is only for this listener."),
    FIELD(tenant_rule, username, .doc = "It is only for such usernames; * stands for any text."),
    {0},
};

const struct field tenants_fields[] = {
    FIELD(tenants_settings, rules, .fields = tenant_rule_fields, .item_size = sizeof(struct tenant_rule),
          .doc = "A client with a username goes to the first existing tenant that one of these names."),
    {0},
};

const struct field quotas_fields[] = {
    FIELD(quotas_settings, max_connections_per_tenant, .preset = "0", .doc = "Connected clients; 0 for any."),
    FIELD(quotas_settings, max_sessions_per_tenant, .preset = "0",
          .doc = "Sessions, also of absent clients; 0 for any."),
    FIELD(quotas_settings, max_retained_per_tenant, .preset = "0", .doc = "Retained messages; 0 for any."),
    {0},
};
