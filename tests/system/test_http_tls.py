"""The HTTP connector over TLS."""
import pytest

from support.delivery import Pipeline, probe


def test_the_server_is_verified_unless_that_is_turned_off(weir, start_target, pki):
    server, named = (start_target(tls=pki.server_context(name)).url for name in ("server", "named"))
    trusted = {"cacertfile": str(pki / "ca.pem")}

    assert probe(weir, "http", url=server, ssl=trusted) is None
    assert "certificate" in probe(weir, "http", url=server)
    assert "certificate" in probe(weir, "http", url=server, ssl={"cacertfile": str(pki / "stranger.pem")})
    assert "subject name" in probe(weir, "http", url=named, ssl=trusted)
    assert probe(weir, "http", url=named, ssl={"verify": "verify_none"}) is None


def test_a_server_is_verified_under_the_name_given_for_it(weir, start_target, pki):
    target = start_target(tls=pki.server_context("named"))
    options = {"cacertfile": str(pki / "ca.pem"), "server_name_indication": "hooks.test"}
    Pipeline(weir, "http", {"url": target.url, "ssl": options}).send({}).wait_settled(1)
    assert target.requests[0].headers["Host"] == f"hooks.test:{target.port}"


def test_rows_wait_until_the_authority_is_mended(weir, start_target, pki, tmp_path):
    target, authority = start_target(tls=pki.server_context("server")), tmp_path / "ca.pem"
    authority.write_text((pki / "stranger.pem").read_text())
    pipeline = Pipeline(weir, "http", {"url": target.url, "ssl": {"cacertfile": str(authority)}})
    pipeline.send(*[{"text": "x" * 100_000}] * 20).wait_disconnected("certificate")
    assert not target.requests

    authority.write_text((pki / "ca.pem").read_text())
    pipeline.wait_settled(20)


@pytest.mark.parametrize("give", [str, lambda path: path.read_text()], ids=["paths", "text"])
def test_a_client_certificate_is_presented(weir, start_target, pki, give):
    target = start_target(tls=pki.server_context("server", clients_of="ca"))
    options = {"enable": True, "cacertfile": give(pki / "ca.pem"), "certfile": give(pki / "client.pem"),
               "keyfile": give(pki / "client.key"), "password": "unlock"}
    assert "private key" in probe(weir, "http", url=target.url, ssl={**options, "password": None})
    Pipeline(weir, "http", {"url": target.url, "ssl": options}).send({"n": 1})
    assert target.wait_for(1)[0].json == {"n": 1}
