"""What Weir acknowledges, it delivers: through kills, freezes, power cuts, slow syncs and a full disk.

WEIR_KILLS=1000 makes a long run. WEIR_SEED picks other faults and other moments.
"""
import os
import random
import time
from contextlib import closing, suppress

import pytest
from support import DAEMONS, wait_until
from support.disks import cut_power, shimmed, use_small_disk
from support.ledger import FlowLedger, Ledger

SEED = os.environ.get("WEIR_SEED", "1")
KILLS = int(os.environ.get("WEIR_KILLS", 30))
LINK_TIMEOUT = 5


@pytest.fixture
def dice():
    return random.Random(SEED)


@pytest.fixture
def open_ledger(target, make_weir, cleanup):
    def open_(weir, **options):
        ledger = cleanup.enter_context(closing(Ledger(weir, target, SEED, **options)))
        ledger.start_publishing()
        return ledger
    return open_


@pytest.fixture
def stormy_ledger(open_ledger):
    """A ledger whose rules keep changing and whose target keeps failing."""
    def open_(weir):
        ledger = open_ledger(weir)
        ledger.start_changing_rules()
        ledger.start_flapping_target()
        return ledger
    return open_


def await_random_moment(ledger, dice):
    """Mostly with traffic flowing, and at times in the middle of a recovery."""
    if dice.random() < 0.7:
        ledger.wait_for_progress()
    time.sleep(dice.expovariate(1 / 0.08))


def freeze_for(weir, seconds, *daemons):
    for daemon in daemons:
        weir.freeze(daemon)
    time.sleep(seconds)
    weir.thaw()


def kill_each_then_all(ledger, dice, kills):
    weir = ledger.weir
    for _ in range(0, kills, len(DAEMONS) + 1):
        for daemon in dice.sample(DAEMONS, len(DAEMONS)):
            await_random_moment(ledger, dice)
            if dice.random() < 0.3:
                freeze_for(weir, dice.uniform(0, 0.3), *dice.sample(DAEMONS, dice.randint(1, len(DAEMONS))))
            weir.kill(daemon)
        await_random_moment(ledger, dice)
        weir.crash()
        weir.start()
    ledger.wait_for_progress()


def test_nothing_acknowledged_is_lost_when_daemons_are_killed(weir, stormy_ledger, dice):
    ledger = stormy_ledger(weir)
    kill_each_then_all(ledger, dice, KILLS)
    ledger.settle()
    assert ledger.rule_in_force > 0
    print(f"{ledger.acknowledged} acknowledged, {len(ledger.target.requests)} requests, "
          f"{ledger.rule_in_force} versions of the rule")


def test_a_flows_calls_timers_and_variables_outlast_kills_and_redeploys(flows, target, cleanup, dice):
    ledger = cleanup.enter_context(closing(FlowLedger(flows.weir, target, SEED)))
    ledger.start_publishing()
    ledger.start_redeploying()
    ledger.start_flapping_target()
    kill_each_then_all(ledger, dice, KILLS // 2)
    ledger.settle()
    assert flows.get("flows/ledger")["version"] > 1


@pytest.mark.parametrize("frozen", [["ruled"], ["mqttd", "sinkd"]], ids="+".join)
def test_nothing_is_lost_when_a_freeze_outlasts_the_links(weir, stormy_ledger, frozen):
    ledger = stormy_ledger(weir)
    ledger.wait_for_progress()
    freeze_for(weir, LINK_TIMEOUT + 1.5, *frozen)
    weir.wait_ready()
    ledger.wait_for_progress()
    ledger.settle()


def test_nothing_is_lost_when_each_sync_takes_100_ms(start_weir, stormy_ledger, dice):
    ledger = stormy_ledger(start_weir(env=shimmed(DISK_SYNC_MS=100)))
    kill_each_then_all(ledger, dice, KILLS // 3)
    ledger.settle()


def test_nothing_is_lost_in_a_power_cut(start_weir, stormy_ledger, dice):
    weir = start_weir(env=shimmed(DISK_SYNC="recorded", DISK_SYNC_MS=5))
    ledger = stormy_ledger(weir)
    for _ in range(KILLS // 3):
        ledger.wait_for_progress()
        time.sleep(dice.uniform(0, 1.2))  # at times past a checkpoint
        if dice.random() < 0.5:  # what comes back can read writes that were never synced
            weir.kill(dice.choice(["mqttd", "ruled"]))
            await_random_moment(ledger, dice)
        cut_power(weir, dice.choice([dice, None]))
        weir.start()
    ledger.wait_for_progress()
    ledger.settle()
    assert "damaged" not in weir.log


@pytest.fixture
def backlog(start_weir, start_target, cleanup):
    """Makes a ledger of acknowledged rows that the target has not seen, with DISK_SYNC as given."""
    def make(sync):
        weir, target = start_weir(env=shimmed(DISK_SYNC="recorded")), start_target()
        ledger = cleanup.enter_context(closing(Ledger(weir, target, SEED)))
        weir.env["DISK_SYNC"] = sync
        weir.restart()
        target.stop()
        ledger.start_publishing()
        wait_until(lambda: ledger.acknowledged > 100, "a backlog")
        ledger.close()
        return ledger
    return make


def lost_in_a_power_cut(ledger):
    weir, target = ledger.weir, ledger.target
    cut_power(weir)
    target.start()
    weir.start()

    # The feed keeps its order, so a later message that has been delivered shows that the replay is over.
    weir.mqtt().publish("ledger/last", {"n": -1, "chained": True}, qos=1)
    wait_until(lambda: sum(request.json["n"] == -1 for request in target.accepted) == 2, "the last message")
    wait_until(lambda: all(weir.api.action_metrics(f"http:{name}")[counter] == 0
                           for name in ("direct", "chained") for counter in ("queuing", "inflight")),
               "the outboxes to empty")
    return ledger.missing()


def test_it_is_the_sync_that_saves_a_backlog_from_a_power_cut(backlog):
    assert not lost_in_a_power_cut(backlog("recorded"))
    assert lost_in_a_power_cut(backlog("removed"))


def test_a_daemon_syncs_what_it_finds_at_its_start(backlog):
    """One that was killed between a write and its sync reads that write back, and acts on it."""
    ledger = backlog("removed")
    weir = ledger.weir
    wait_until(lambda: b'"pad"' in (weir.data_dir / "ruled.db-wal").read_bytes(), "a checkpoint")
    weir.crash()
    weir.env["DISK_SYNC"] = "recorded"
    weir.start()
    assert not lost_in_a_power_cut(ledger)


def active_alarms(weir):
    return [alarm["name"] for alarm in weir.api.get("alarms?activated=true")["data"]]


def test_a_backlog_that_fills_the_disk_holds_publishers_back_and_drains(make_weir, open_ledger, target):
    weir = make_weir()
    use_small_disk(weir, 64)
    target.stop()
    ledger = open_ledger(weir.start(), padding=30_000, pause=0)
    ledger.wait_for_progress()
    wait_until(lambda: active_alarms(weir), "an alarm")
    ledger.wait_for_standstill()

    weir.crash()
    weir.start()
    ledger.pause = 0.2
    target.start()
    ledger.wait_for_progress()
    ledger.settle()
    wait_until(lambda: not active_alarms(weir), lambda: f"{active_alarms(weir)} to clear")


def test_nothing_is_lost_when_something_else_fills_the_disk(make_weir, open_ledger, target):
    weir = make_weir()
    filler = use_small_disk(weir, 64) / "filler"
    target.stop()
    ledger = open_ledger(weir.start(), padding=10_000)
    wait_until(lambda: ledger.acknowledged > 100, "a backlog")
    with suppress(OSError), filler.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(1 << 20))
    ledger.wait_for_standstill()
    assert active_alarms(weir)

    weir.crash()
    weir.start(wait=False)
    wait_until(lambda: weir.log.count("is running") == 2, "a start with the disk still full")
    wait_until(lambda: "disk_full:mqttd" in active_alarms(weir), "the API to show why")
    filler.unlink()
    target.start()
    ledger.wait_for_progress()
    ledger.settle()
