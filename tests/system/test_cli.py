"""The weir command against a running Weir."""
from support.cli import Cli


def test_health_needs_no_key_and_follows_the_daemons(weir):
    cli = Cli(weir)
    env = {"WEIR_API_KEY": None, "WEIR_LISTENERS_API_BIND": f"0.0.0.0:{weir.api_port}"}
    assert cli("health", env=env) == "ok\n"
    with weir.down("ruled"):
        assert "ruled" in cli.refusal("health", env=env)
    weir.stop()
    assert "cannot reach" in cli.refusal("health", env=env)
