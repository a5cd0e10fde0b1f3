"""gpulot-nomad, with a gRPC client in Nomad's place. tests/peers has it under Nomad itself."""
import json
import os
import socket

import pytest

from harness import alive, cards, machine, until
from nomad_client import BASE, COOKIE, Plugin, groups, message, refusal, sick

BIG, SMALL = (gpu["uuid"] for gpu in machine("two-models")["gpus"])
BIG_MODEL, SMALL_MODEL = (gpu["name"] for gpu in machine("two-models")["gpus"])
HIDDEN = [gpu["uuid"] for gpu in machine("hidden-cards")["gpus"]]


def preview(host, *keys):
    """{"nvidia/gpu/NAME": group}"""
    found = host.json("preview", *keys, program="gpulot-nomad")["groups"]
    return {f"{group['vendor']}/{group['type']}/{group['name']}": group for group in found}


def attributes(group):
    return {name: (fact["value"], fact["unit"]) if fact["unit"] else fact["value"]
            for name, fact in group["attributes"].items()}


def figures(stream, uuid):
    """The next statistics of a card in the first group."""
    stats = next(stream).groups[0].devices[uuid]
    assert stats.summary == stats.table.rows["Memory state"] and stats.taken.seconds
    return {name: row.text.value or (row.numerator.value, row.denominator.value, row.unit)
            for name, row in stats.table.rows.items()}


def withdraw(host, status=0):
    return host.call("withdraw", program="gpulot-nomad", status=status)


def change_card(host, index, **keys):
    host.edit(lambda description: description["gpus"][index].update(keys))


def layout_file(host):
    (file,) = host.home.glob("nomad/box/sim-*/layout.json")
    return file


# Preview


def test_preview_shows_the_offer_and_keeps_nothing(lab):
    host = lab.host("two-models")
    shown = host.call("preview", program="gpulot-nomad")
    assert shown.stdout.splitlines()[:5] == [
        "nvidia/gpu/mixed", f"  {BIG}  {BIG_MODEL}  healthy", f"  {SMALL}  {SMALL_MODEL}  healthy",
        "    memory = 32760 MiB", "    compute_capability = 8.9"]
    assert "simulating" in shown.stderr
    assert not list(host.home.iterdir())
    assert host.granted("--gpus", 2, "--no-wait") == [0, 1]


def test_preview_says_which_jobs_pooling_would_strand(lab):
    def warnings(description, *keys):
        return lab.host(description).call("preview", *keys, program="gpulot-nomad").stderr
    assert (f"no job here that asks for the model '{BIG_MODEL}' or '{SMALL_MODEL}', or for more "
            "than 32760 MiB of memory, or for a compute capability above 8.9;"
            ) in warnings("two-models")
    assert "no job here" not in warnings("two-models", "grouping=model") + warnings("hidden-cards")


def test_a_card_has_nvidias_names_and_units(lab):
    host = lab.host(b"""<nvidia_smi_log><driver_version>535.54.03</driver_version><gpu>
        <product_name>Tesla T4</product_name><product_architecture>Turing</product_architecture>
        <uuid>GPU-1</uuid>
        <display_mode>Disabled</display_mode><persistence_mode>Enabled</persistence_mode>
        <pci><pci_bus_id>00000000:3B:00.0</pci_bus_id><pci_gpu_link_info>
          <pcie_gen><max_link_gen>4</max_link_gen></pcie_gen>
          <link_widths><max_link_width>8x</max_link_width></link_widths></pci_gpu_link_info></pci>
        <fb_memory_usage><total>15360 MiB</total><used>900 MiB</used></fb_memory_usage>
        <bar1_memory_usage><total>256 MiB</total><used>5 MiB</used></bar1_memory_usage>
        <utilization><gpu_util>97 %</gpu_util><memory_util>40 %</memory_util>
          <encoder_util>11 %</encoder_util><decoder_util>12 %</decoder_util></utilization>
        <ecc_errors><volatile><dram_correctable>3</dram_correctable></volatile></ecc_errors>
        <temperature><gpu_temp>61 C</gpu_temp></temperature>
        <power_readings><power_draw>26.78 W</power_draw>
          <enforced_power_limit>70.00 W</enforced_power_limit></power_readings>
        <max_clocks><graphics_clock>1590 MHz</graphics_clock><mem_clock>5001 MHz</mem_clock>
          </max_clocks></gpu></nvidia_smi_log>""")
    group = preview(host)["nvidia/gpu/Tesla T4"]
    assert attributes(group) == {
        "memory": (15360, "MiB"), "power": (70, "W"), "bar1": (256, "MiB"),
        "cores_clock": (1590, "MHz"), "memory_clock": (5001, "MHz"),
        "pci_bandwidth": (16384, "MB/s"), "display_state": "0", "persistence_mode": "1",
        "driver_version": "535.54.03", "compute_capability": 7.5}
    assert group["devices"][0]["pci_bus_id"] == "00000000:3B:00.0"
    assert figures(Plugin(host).stats(), "GPU-1") == {
        "Memory state": (900, 15360, "MiB"), "BAR1 buffer state": (5, 256, "MiB"),
        "Power usage": (26, 70, "W"), "Temperature": (61, 0, "C"),
        "GPU utilization": (97, 0, "%"), "Memory utilization": (40, 0, "%"),
        "Encoder utilization": (11, 0, "%"), "Decoder utilization": (12, 0, "%"),
        "ECC L1 errors": "N/A", "ECC L2 errors": "N/A", "ECC memory errors": (3, 0, "#")}


def test_real_cards_have_their_attributes(lab, test_data):
    captures = sorted((test_data / "captures" / "xml").glob("nvidia-qx-*.xml"))
    assert captures
    for capture in captures:
        (group,) = preview(lab.host(capture)).values()
        assert all(device["healthy"] for device in group["devices"]), capture
        assert attributes(group).keys() >= {"memory", "power", "bar1", "cores_clock",
                                            "memory_clock", "compute_capability"}, capture


def test_slices_are_offered_by_profile_and_their_cards_never(lab):
    description = cards(4, "NVIDIA H100 80GB HBM3", 81559)
    for gpu, slices in zip(description["gpus"], (["3g.40gb"] * 2, ["3g.40gb", "1g.10gb"], [])):
        gpu["mig"] = slices
    host = lab.host(description)
    found = {name: (len(group["devices"]), attributes(group)["memory"][0])
             for name, group in preview(host).items()}
    assert found == {"nvidia/gpu/NVIDIA H100 80GB HBM3 MIG 3g.40gb": (3, 40960),
                     "nvidia/gpu/NVIDIA H100 80GB HBM3 MIG 1g.10gb": (1, 10240),
                     "nvidia/gpu/NVIDIA H100 80GB HBM3": (1, 81559)}

    plugin = Plugin(host).configure()
    two = groups(plugin.fingerprint())["nvidia/gpu/NVIDIA H100 80GB HBM3 MIG 3g.40gb"][:2]
    assert plugin.reserve(*two)["NVIDIA_VISIBLE_DEVICES"] == ",".join(two)
    assert "unknown device id" in refusal(plugin.reserve, description["gpus"][0]["uuid"])
    assert "one process may be able to use only one" in plugin.log()
    assert f"{description['gpus'][2]['uuid']} has MIG on and no slices" in plugin.log()


def test_unified_memory_is_the_hosts_and_says_so(lab):
    found = attributes(preview(lab.host("unified-memory"))["nvidia/gpu/NVIDIA GB10"])
    assert (found["memory"], found["unified_memory"]) == ((122880, "MiB"), True)


@pytest.mark.parametrize("args, words", [
    ([], "for Nomad to run"),
    (["serve"], "unknown command 'serve'"),
    (["preview", "--grouping"], "unknown flag --grouping"),
    (["preview", "grouping"], "unexpected argument 'grouping'"),
    (["drain", "GPU-a"], "unexpected argument 'GPU-a'"),
    (["preview", "colour=red"], "unknown key 'colour'; the keys are enabled, "),
    (["preview", "grouping=best"], "grouping: 'best' is not pooled or model"),
    (["preview", "shares_per_gpu=1"], "shares_per_gpu: expected a whole number from 2 to 32"),
    (["withdraw", f"ignored_gpu_ids={BIG}"], "unexpected argument"),
])
def test_bad_usage(lab, args, words):
    assert words in lab.host("two-models").call(*args, program="gpulot-nomad", status=2).stderr


def test_an_id_that_matches_nothing_is_named(lab):
    shown = lab.host("two-models").call("preview", "shared_gpu_ids=GPU-typo", "ignored_gpu_ids=1",
                                        program="gpulot-nomad")
    assert "shared_gpu_ids names 'GPU-typo'" in shown.stderr
    assert "ignored_gpu_ids names '1'" in shown.stderr


# The protocol


def test_being_questioned_takes_nothing(lab):
    host = lab.host("two-models")
    plugin = Plugin(host).configure()
    info = message("PluginInfo").FromString(plugin.call(BASE + "PluginInfo"))
    assert (info.kind, list(info.api_versions), info.name) == (3, ["v0.1.0"], "nvidia-gpu")
    assert lab.processes() == [plugin.process.pid]
    plugin.shut_down()
    assert not os.path.exists(plugin.socket_path)
    assert not list(host.home.iterdir())


def test_a_bad_config_is_refused_and_a_good_one_taken_after(lab):
    plugin = Plugin(lab.host("two-models"))
    assert "fingerprint_period: 'often'" in refusal(plugin.configure, fingerprint_period="often")
    garbage = message("Config")(msgpack=b"\xc1").SerializeToString()
    assert "not valid MessagePack" in refusal(plugin.call, BASE + "SetConfig", garbage)
    plugin.configure(ignored_gpu_ids=[BIG], grouping=None)
    assert groups(plugin.fingerprint()) == {f"nvidia/gpu/{SMALL_MODEL}": [SMALL]}
    assert "cannot change" in refusal(plugin.configure, grouping="model")
    plugin.shut_down()


def test_disabled_offers_and_claims_nothing(lab):
    host = lab.host("two-models")
    plugin = Plugin(host).configure(enabled=False)
    assert groups(plugin.fingerprint()) == {}
    assert "not enabled" in refusal(plugin.reserve, BIG)
    assert host.granted("--gpus", 2, "--no-wait") == [0, 1]


def test_bad_bytes_end_only_their_own_connection(lab):
    host = lab.host("two-models")
    plugin = Plugin(host).configure()
    plugin.fingerprint()
    with socket.socket(socket.AF_UNIX) as stranger:
        stranger.settimeout(60)
        stranger.connect(plugin.socket_path)
        stranger.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        while stranger.recv(4096):
            pass
    assert "not a valid Config" in refusal(plugin.call, BASE + "SetConfig", b"\x0a\x7f")
    assert "over the limit" in refusal(plugin.call, BASE + "SetConfig", bytes(5 << 20))
    change_card(host, 0, fault="lost")
    assert list(sick(plugin.fingerprint(sick))) == [BIG]
    plugin.shut_down()


def test_it_does_not_outlive_its_agent(lab):
    host = lab.host("two-models")
    agent = host.start("-c", "gpulot-nomad & echo $! >&2; wait", program="/bin/sh",
                       env={"NOMAD_PLUGIN_MAGIC_COOKIE": COOKIE, "TMPDIR": str(lab.path)})
    pid = int(agent.stderr.readline())
    assert agent.stdout.readline().endswith("|grpc\n")
    agent.kill()
    until(lambda: not alive(pid))


def test_reserve(lab):
    plugin = Plugin(lab.host("hidden-cards")).configure(shared_gpu_ids=HIDDEN[1:], shares_per_gpu=3)
    whole, first, second = HIDDEN
    # As after a relaunch, these come before any fingerprint was asked for.
    assert plugin.reserve(whole) == {"NVIDIA_VISIBLE_DEVICES": whole, "GPULOT_GPUS": whole}
    assert plugin.reserve(f"{second}::2", f"{first}::0") == {
        "NVIDIA_VISIBLE_DEVICES": f"{second},{first}", "GPULOT_GPUS": f"{second},{first}",
        "GPULOT_SHARE_MIB": "3754", "GPULOT_SHARE_FRACTION": "0.333",
        "GPULOT_SHARE_ENFORCE": "none"}
    for ids, words in [([], "no device ids"),
                       ([whole, "GPU-other"], "unknown device id 'GPU-other'"),
                       ([first], "unknown device id"),
                       ([f"{first}::3"], "unknown device id"),
                       ([f"{whole}::0"], "unknown device id"),
                       ([whole, whole], "named twice"),
                       ([whole, f"{first}::0"], "cannot be reserved together"),
                       ([f"{first}::0", f"{first}::1"], f"two shares of {first} are not two")]:
        assert words in refusal(plugin.reserve, *ids)
    plugin.shut_down()


def test_a_capped_share_gets_the_library_or_is_refused(lab):
    host = lab.host("hidden-cards", config="shares: {enforce: cap}")
    host.build = lab.public_build()
    library = host.build / "lib" / "libgpulot-cap.so"
    shared, whole = HIDDEN[:2]
    plugin = Plugin(host).configure(shared_gpu_ids=[shared])
    first, second = (plugin.reservation(f"{shared}::{i}") for i in range(2))
    given = first.environment
    assert (given["GPULOT_SHARE_ENFORCE"], given["LD_PRELOAD"]) == ("cap", str(library))
    assert given["GPULOT_CAP"].startswith(f"{shared}:5632:/dev/shm/")
    assert given["GPULOT_CAP"] != second.environment["GPULOT_CAP"]
    assert [(mount.task_path, mount.host_path, mount.read_only) for mount in first.mounts] == [
        (str(library), str(library), True)]
    library.parent.chmod(0o750)
    assert f"{library.parent} is closed to them" in refusal(plugin.reserve, f"{shared}::0")
    library.unlink()
    assert "libgpulot-cap.so is not installed" in refusal(plugin.reserve, f"{shared}::0")
    assert "LD_PRELOAD" not in plugin.reserve(whole)
    plugin.shut_down()


def test_statistics_follow_the_card_and_unknown_is_not_zero(lab):
    host = lab.host(cards(2, temperature_c=41, utilization_percent=0, memory_used_mib=100,
                          power_mw=75400, power_limit_mw=230000))
    first, second = (gpu["uuid"] for gpu in cards(2)["gpus"])
    plugin = Plugin(host).configure(fingerprint_period="1h")
    stream = plugin.stats()
    assert figures(stream, first).items() >= {
        "Memory state": (100, 24564, "MiB"), "Power usage": (75, 230, "W"),
        "Temperature": (41, 0, "C"), "GPU utilization": (0, 0, "%"),
        "BAR1 buffer state": "N/A"}.items()
    change_card(host, 0, temperature_c=83)
    change_card(host, 1, fault="lost")
    until(lambda: set(figures(stream, second).values()) == {"N/A"})
    assert figures(stream, first)["Temperature"] == (83, 0, "C")
    plugin.shut_down()


# Health


@pytest.mark.parametrize("fault, cure, words", [
    ({"fault": "lost"}, {"fault": None}, "lost"),
    ({"fault": "no_permission"}, {"fault": None}, "inaccessible"),
    ({"fault": "hang"}, {"fault": None}, "hangs"),
    ({"compute_mode": "prohibited"}, {"compute_mode": "default"}, "compute mode is prohibited"),
])
def test_a_card_sickens_alone_and_recovers(lab, fault, cure, words):
    host = lab.host("hidden-cards")
    plugin = Plugin(host).configure()
    before = plugin.fingerprint()
    change_card(host, 1, **fault)
    during = plugin.fingerprint(sick)
    assert list(sick(during)) == [HIDDEN[1]] and words in sick(during)[HIDDEN[1]]
    assert groups(during) == groups(before)
    assert words in refusal(plugin.reserve, HIDDEN[1])
    assert plugin.reserve(HIDDEN[2])["GPULOT_GPUS"] == HIDDEN[2]
    change_card(host, 1, **cure)
    assert plugin.fingerprint(lambda now: not sick(now)) == before
    assert plugin.log().count(f"[INFO] {HIDDEN[0]} is offered") == 1
    assert plugin.log().count(f"[INFO] {HIDDEN[1]} is offered") == 2


def test_a_card_that_admits_one_process_is_not_shared(lab):
    host = lab.host(cards(2, compute_mode="exclusive_process"))
    shared = cards(2)["gpus"][1]["uuid"]
    reasons = sick(Plugin(host).configure(shared_gpu_ids=[shared]).fingerprint())
    assert list(reasons) == [f"{shared}::0", f"{shared}::1"]
    assert "exclusive_process" in reasons[f"{shared}::0"]


def test_cards_appear_when_the_driver_does(lab):
    host = lab.host({**machine("two-models"), "fault": "no_driver"})
    plugin = Plugin(host).configure()
    assert groups(plugin.fingerprint()) == {}
    assert "[WARN] no card can be used: driver absent" in plugin.log()
    host.edit(lambda description: description.pop("fault"))
    assert groups(plugin.fingerprint(groups)) == {"nvidia/gpu/mixed": [BIG, SMALL]}


# The stored grouping


@pytest.mark.parametrize("change", [
    lambda description: description["gpus"].pop(1),
    lambda description: description["gpus"][1].update(fault="lost"),
    lambda description: description.update(fault="mismatch"),
])
def test_a_restart_without_a_card_keeps_the_group(lab, change):
    host = lab.host("two-models")
    plugin = Plugin(host).configure()
    plugin.fingerprint()
    plugin.kill()
    host.edit(change)
    after = Plugin(host).configure().fingerprint()
    assert groups(after) == {"nvidia/gpu/mixed": [BIG, SMALL]}
    assert SMALL in sick(after)
    assert after.groups[0].attributes["memory"].integer == 32760


@pytest.mark.parametrize("config, key, expected", [
    ({"grouping": "model"}, "grouping=model",
     {f"nvidia/gpu/{BIG_MODEL}": [BIG], f"nvidia/gpu/{SMALL_MODEL}": [SMALL]}),
    ({"shared_gpu_ids": [BIG]}, f"shared_gpu_ids={BIG}",
     {f"nvidia/gpu-share/{BIG_MODEL}": [f"{BIG}::0", f"{BIG}::1"],
      f"nvidia/gpu/{SMALL_MODEL}": [SMALL]}),
])
def test_regrouping_needs_a_withdrawal(lab, config, key, expected):
    host = lab.host("two-models")
    plugin = Plugin(host).configure()
    plugin.fingerprint()
    assert "stop the Nomad agent first" in withdraw(host, status=1).stderr
    plugin.shut_down()

    plugin = Plugin(host)
    assert "drain the node" in refusal(plugin.configure, **config)
    assert "drain the node" in host.call("preview", key, program="gpulot-nomad").stderr
    assert preview(host, key).keys() == expected.keys()
    assert "Forgot the grouping" in withdraw(host).stdout
    assert groups(plugin.configure(**config).fingerprint()) == expected


@pytest.mark.parametrize("contents, words", [
    ("", "layout.json: line 1"),
    ('{"version": 2}', "version 2, and this release reads up to 1"),
])
def test_a_layout_that_cannot_be_read_is_not_replaced(lab, contents, words):
    host = lab.host("two-models")
    plugin = Plugin(host).configure()
    plugin.fingerprint()
    plugin.shut_down()
    layout_file(host).write_text(contents)
    assert words in refusal(Plugin(host).configure)
    assert layout_file(host).read_text() == contents


def test_a_card_is_not_offered_until_its_group_is_stored(lab):
    host = lab.host(cards(1))
    plugin = Plugin(host).configure()
    plugin.fingerprint()
    obstacle = layout_file(host).with_name(".layout.json.new")
    obstacle.mkdir()
    host.edit(lambda description: description.update(cards(2)))
    ((uuid, reason),) = sick(plugin.fingerprint(sick)).items()
    assert uuid == cards(2)["gpus"][1]["uuid"] and "cannot be stored" in reason
    obstacle.rmdir()
    plugin.fingerprint(lambda now: not sick(now))
    assert len(json.loads(layout_file(host).read_text())["members"]) == 2


# Other managers


def test_a_second_plugin_gets_nothing(lab):
    host = lab.host("two-models")
    first = Plugin(host).configure()
    first.fingerprint()
    assert "a running gpulot-nomad" in refusal(Plugin(host).configure().fingerprint)
    other = Plugin(host).configure(state_dir=str(lab.fresh("state")))
    assert sick(other.fingerprint()) == dict.fromkeys([BIG, SMALL], "claimed by gpulot-nomad")
    first.kill()
    stopped = other.fingerprint(lambda now: "withdraw" in sick(now).get(SMALL, "healthy"))
    assert list(sick(stopped)) == [BIG, SMALL]


def test_gpulotd_grants_no_offered_card_until_it_is_withdrawn(lab):
    host = lab.host("two-models")

    def refused():
        return host.call("run", "--pin", BIG, "--no-wait", "--", "true", status=75).stderr

    plugin = Plugin(host).configure(ignored_gpu_ids=[SMALL])
    plugin.fingerprint()
    assert "claimed by gpulot-nomad" in refused()
    assert host.granted("--no-wait") == [1]
    # Nomad's tasks outlive a plugin that is killed, stopped, or told to ignore their card.
    plugin.kill()
    assert "claimed by gpulot-nomad" in refused()
    plugin = Plugin(host).configure(ignored_gpu_ids=[BIG, SMALL])
    assert groups(plugin.fingerprint()) == {}
    plugin.shut_down()
    assert "gpulot-nomad withdraw" in refused()

    waiting = host.submit("--pin", BIG, "--", "true")
    assert f"Freed {BIG}" in withdraw(host).stdout
    host.await_state(waiting, "done")


def test_a_card_under_a_gpulot_job_is_offered_when_the_job_ends(lab):
    host = lab.host("two-models")
    job = host.submit("--pin", BIG, "--", "sleep", "infinity")
    host.await_state(job, "running")
    plugin = Plugin(host).configure()
    reasons = sick(plugin.fingerprint())
    assert list(reasons) == [BIG] and "gpulotd" in reasons[BIG]
    assert "gpulotd" in refusal(plugin.reserve, BIG)
    host.call("cancel", job)
    assert groups(plugin.fingerprint(lambda now: not sick(now))) == {
        "nvidia/gpu/mixed": [BIG, SMALL]}
    host.call("run", "--no-wait", "--", "true", status=75)
