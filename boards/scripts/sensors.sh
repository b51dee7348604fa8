# sense SYSFS: the time since boot, then each raw reading as SOURCE:VALUE. sensors.py makes sense of them.
sense() {
    read -r uptime _ </proc/uptime
    echo "time:$uptime"
    grep -sH . \
        "$1"/class/thermal/thermal_zone*/type "$1"/class/thermal/thermal_zone*/temp \
        "$1"/class/thermal/cooling_device*/type "$1"/class/thermal/cooling_device*/cur_state \
        "$1"/devices/system/cpu/cpu*/cpufreq/scaling_cur_freq \
        "$1"/devices/system/cpu/cpu0/cpufreq/scaling_governor \
        "$1"/devices/system/cpu/cpu*/thermal_throttle/core_throttle_count \
        "$1"/class/hwmon/hwmon*/in0_lcrit_alarm "$1"/class/hwmon/hwmon*/oc*_event_cnt || true
    # A Jetson's power monitors. JetPack 4 may keep their files, or their folders, for root.
    i2c=$1/bus/i2c/devices
    set -- "$i2c"/*/iio:device*/rail_name_* "$i2c"/*/iio:device*/in_power*_input \
        "$i2c"/*/hwmon/hwmon*/in*_label "$i2c"/*/hwmon/hwmon*/in*_input "$i2c"/*/hwmon/hwmon*/curr*_input
    grep -sH . "$@" || true
    for path in "$@" "$i2c"/*/iio:device*; do
        [ -r "$path" ] || [ ! -e "$path" ] || echo "$path:unreadable"
    done
    if command -v vcgencmd >/dev/null; then
        { vcgencmd get_throttled; vcgencmd measure_clock arm; vcgencmd pmic_read_adc; } 2>&1 |
            while read -r line; do echo "vcgencmd:$line"; done
    fi
}

# watching SYSFS COMMAND...: its output, then the readings from before, during and after it.
watching() {
    sysfs=$1
    shift
    before=$(
        sense "$sysfs"
        PATH=$PATH:/usr/sbin nvpmodel -q 2>/dev/null | while read -r line; do echo "nvpmodel:$line"; done
    )
    case $before in
    *:*:*) ;;
    *) exec "$@" ;; # there are no sensors, so nothing need disturb the command
    esac
    outcome=0
    {
        during=$(
            "$@" >&4 &
            while kill -0 $! 2>/dev/null; do
                sleep 0.25
                sense "$sysfs"
            done
            sense "$sysfs"
            wait $!
        ) || outcome=$?
    } 4>&1
    printf '%s\n' "$before" "$during"
    return "$outcome"
}
