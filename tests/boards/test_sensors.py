"""The script reads a made-up /sys and made-up vendor tools, in the formats that the vendors document."""

import os
from types import SimpleNamespace

import pytest

from radaredge.boards.sensors import conditions, parse_readings, troubles, unread
from radaredge.boards.shell import open_shell
from radaredge.boards.timing import summarise

THERMAL = {
    "class/thermal/thermal_zone0/type": "CPU-therm",
    "class/thermal/thermal_zone0/temp": 41500,
    "class/thermal/thermal_zone1/type": "PMIC-Die",
    "class/thermal/thermal_zone1/temp": 100000,
    "class/thermal/thermal_zone2/temp": -256000,
    "class/thermal/cooling_device0/type": "pwm-fan",
    "class/thermal/cooling_device0/cur_state": 2,
    "class/thermal/cooling_device1/type": "cpufreq-cpu0",
    "class/thermal/cooling_device1/cur_state": 0,
    "class/hwmon/hwmon3/oc1_event_cnt": 7,
    "devices/system/cpu/cpu0/cpufreq/scaling_cur_freq": 1479000,
    "devices/system/cpu/cpu0/cpufreq/scaling_governor": "schedutil",
}
JETPACK_4 = {
    f"bus/i2c/devices/6-0040/iio:device0/{name}": value
    for name, value in {
        "rail_name_0": "POM_5V_IN",
        "in_power0_input": 4500,
        "rail_name_1": "POM_5V_GPU",
        "in_power1_input": 900,
    }.items()
}
JETPACK_5 = {
    f"bus/i2c/devices/1-0040/hwmon/hwmon1/{name}": value
    for name, value in {
        "in1_label": "VDD_IN",
        "in1_input": 5000,
        "curr1_input": 900,
        "in2_label": "VDD_SOC",
    }.items()
}
# Even root then obeys the modes of files.
WITHOUT_PRIVILEGES = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
ORDINARY_USER = SimpleNamespace(label="board", shell_command=lambda: [*WITHOUT_PRIVILEGES, "/bin/sh"])
VCGENCMD = """case $1 in
get_throttled) echo throttled=$(cat "$0.flags");;
measure_clock) echo 'frequency(0)=1500000000';;
pmic_read_adc) printf '%s\\n' ' VDD_CORE_A current(7)=2.00000000A' '3V3_SYS_A current(1)=0.10000000A' \
  ' 3V3_SYS_V volt(9)=3.30000000V' 'VDD_CORE_V volt(15)=0.80000000V' 'EXT5V_V volt(24)=5.10000000V';;
esac"""


@pytest.fixture
def watch(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def watch(files, script="true", locked=()):
        for name, value in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{value}\n")
            (tmp_path / name).chmod(0o755)
        for name in locked:
            (tmp_path / name).chmod(0)
        with open_shell(ORDINARY_USER) as shell:
            output = shell.run("watching", tmp_path, "sh", "-c", f'cd "$0"; {script}', tmp_path)
        for name in locked:
            (tmp_path / name).chmod(0o755)
        return parse_readings(output.splitlines())

    return watch


@pytest.mark.parametrize("rails", [JETPACK_4, JETPACK_5])
def test_jetson(watch, rails):
    readings = watch({**THERMAL, **rails, "nvpmodel": "echo 'NV Power Mode: MODE_15W'; echo 0"})
    assert conditions(readings, 0, 1e9) == {
        "temperature_c": 41.5,
        "clock_mhz": 1479,
        "power_w": 4.5,
        "governor": "schedutil",
        "power_mode": "MODE_15W",
    }
    assert troubles(readings) == []


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("cpu_edp", []),
        ("cpu-floor-cdev", []),
        ("cpu-balanced", ["throttled"]),
        ("thermal-cpufreq-0", ["throttled"]),
    ],
)
def test_only_a_cooling_device_that_lowers_the_clock_is_throttling(watch, kind, expected):
    device = {"class/thermal/cooling_device2/type": kind, "class/thermal/cooling_device2/cur_state": 40}
    assert troubles(watch({**THERMAL, **device})) == expected


def iio_rails(address, **milliwatts):
    folder, files = f"bus/i2c/devices/{address}/iio:device0", {}
    for channel, (name, value) in enumerate(milliwatts.items()):
        files |= {f"{folder}/rail_name_{channel}": name, f"{folder}/in_power{channel}_input": value}
    return files


def hwmon_rails(address, **milliamperes):
    """Each at 10 V."""
    folder = f"bus/i2c/devices/{address}/hwmon/hwmon1"
    files = {f"{folder}/in7_label": "sum of shunt voltages", f"{folder}/in7_input": 9000}
    for channel, (name, value) in enumerate(milliamperes.items(), 1):
        files |= {f"{folder}/in{channel}_label": name, f"{folder}/in{channel}_input": 10_000}
        files |= {f"{folder}/curr{channel}_input": value}
    return files


AGX_XAVIER = iio_rails("1-0040", GPU=0, CPU=1500, SOC=1000) | iio_rails("1-0041", CV=0, VDDRQ=300, SYS5V=2000)
AGX_ORIN = hwmon_rails("1-0040", VDD_GPU_SOC=300, VDD_CPU_CV=100, VIN_SYS_5V0=500)
AGX_ORIN |= hwmon_rails("1-0041", NC=7, VDDQ_VDD2_1V8AO=100)


@pytest.mark.parametrize(("rails", "watts"), [(AGX_XAVIER, 4.8), (AGX_ORIN, 9)])
def test_without_an_input_rail_each_part_counts_once(watch, rails, watts):
    readings = watch(rails)
    assert conditions(readings, 0, 1e9)["power_w"] == pytest.approx(watts)
    assert unread(readings, watts) == {}


@pytest.mark.parametrize(
    ("rails", "locked"),
    [
        (JETPACK_4, list(JETPACK_4)),
        (JETPACK_4, ["bus/i2c/devices/6-0040/iio:device0/in_power0_input"]),
        (AGX_XAVIER, ["bus/i2c/devices/1-0041/iio:device0"]),
    ],
)
def test_a_monitor_that_is_roots_alone_gives_no_power_and_the_way_out(watch, tmp_path, rails, locked):
    readings = watch(rails, locked=locked)
    monitor = tmp_path / locked[0].partition("/iio")[0]
    assert conditions(readings, 0, 1e9)["power_w"] is None
    assert f"sudo chmod -R a+rX {monitor}/`" in unread(readings, None)["power_w"]


def test_other_reasons_for_a_missing_reading(watch):
    assert "no power sensor" in unread(watch(THERMAL), None)["power_w"]
    assert "longer --duration" in unread(watch(JETPACK_5), None)["power_w"]
    refused = watch({"vcgencmd": "echo 'VCHI initialization failed' >&2; exit 255"})
    assert "video group" in unread(refused, None)["throttling"]


def test_pi_5(watch):
    found = conditions(watch({**THERMAL, "vcgencmd": VCGENCMD, "vcgencmd.flags": "0x0"}), 0, 1e9)
    assert (found["clock_mhz"], found["power_w"]) == (1500, pytest.approx(2 * 0.8 + 0.1 * 3.3))


@pytest.mark.parametrize(
    ("before", "script", "expected"),
    [
        ("0x50000", "true", []),
        ("0x50005", "true", ["throttled", "under-voltage"]),
        ("0x0", "sleep 0.1; echo 0x10000 > vcgencmd.flags", ["under-voltage"]),
        ("0x0", "echo 1 > class/thermal/cooling_device1/cur_state", ["throttled"]),
        ("0x0", "echo 8 > class/hwmon/hwmon3/oc1_event_cnt", ["over-current or under-voltage"]),
    ],
)
def test_only_trouble_during_the_run_counts(watch, before, script, expected):
    assert troubles(watch({**THERMAL, "vcgencmd": VCGENCMD, "vcgencmd.flags": before}, script)) == expected


def test_energy_is_the_power_while_timing_over_the_rate_of_all_threads():
    rail = "/i2c/iio:device0/rail_name_0:POM_5V_IN\n/i2c/iio:device0/in_power0_input"
    text = "\n".join(
        f"time:{time}\n{rail}:{mw}" for time, mw in [(9, 1000), (10.5, 4000), (11.5, 6000), (13, 900)]
    )
    slices = [
        {"slice": n, "start_s": 10 + n, "end_s": 11 + n, "calls": 500, "times_us": [1000 * (n + 1)] * 3}
        for n in (0, 0, 1, 1)
    ]
    row = summarise(slices, parse_readings(text.splitlines()))
    assert (row["samples_per_s"], row["power_w"], row["energy_uj"]) == (1000, 5, 5000)
    assert [(part["at_s"], part["p50_us"], part["power_w"]) for part in row["over_time"]] == [
        (1, 1000, 4),
        (2, 2000, 6),
    ]
