"""Users, access rules and logins, in few words."""
from .packets import DISCONNECT

USERS = "authentication/password_based:built_in_database/users"
ACLS = "authorization/sources/built_in_database/rules"
BAD_CREDENTIALS, NOT_AUTHORIZED, UNAVAILABLE, QUOTA_EXCEEDED = 0x86, 0x87, 0x88, 0x97


def add_user(weir, name, tenant="default", **fields):
    """Returns the options with which it connects."""
    made = weir.api.post(f"/api/v1/auth/users?tenant={tenant}", {"username": name, **fields}, status=201)
    return {"username": name, "password": fields.get("password", made.get("password"))}


def add_acl(weir, topic, action="all", allow=True, client="*", tenant="default", **fields):
    weir.api.post(f"/api/v1/auth/acls?tenant={tenant}",
                  {"client_pattern": client, "action": action, "topic_pattern": topic, "allow": allow,
                   **fields},
                  status=201)


def rule(permission, action, topic, **conditions):
    return {"permission": permission, "action": action, "topic": topic, **conditions}


def verdict(weir, client_id=None, **options):
    """The reason in the CONNACK that an MQTT 5 client gets."""
    return weir.mqtt_socket(5).connect(client_id, **options).reason


def may_publish(client, topic, qos=1, **options):
    return client.publish(topic, "x", qos=qos, **options).reason != NOT_AUTHORIZED


def topics(client):
    return [message.topic for message in client.drain()]


def farewell(client):
    """The reason with which the server disconnects an MQTT 5 client."""
    return [each.reason for each in client.read_until_closed() if each.kind == DISCONNECT][0]
