unit_file() {
    echo "${XDG_CONFIG_HOME:-$HOME/.config}/systemd/user/$1"
}

read_unit() {
    cat "$(unit_file "$1")"
}

lingers() {
    [ "$(loginctl show-user "$(id -un)" --property=Linger)" = Linger=yes ]
}

# prepare_service UNIT FIRST_LINE SOURCE
prepare_service() {
    file=$(unit_file "$1")
    [ ! -e "$file" ] || [ "$(head -n 1 "$file")" = "$2" ] || die "$file exists, and radaredge did not write it; move it away"
    [ -p "$3" ] || [ -c "$3" ] || die "$3 is not a device or a named pipe"
    [ -r "$3" ] || die "$(id -un) may not read $3; add that user to its group, $(stat -Lc %G "$3"), and reboot"
    systemctl --user show-environment >/dev/null || die "there is no systemd user session, so no service can run"
    lingers || loginctl --no-ask-password enable-linger || true
    lingers || die "the service would not start at boot; run \`sudo loginctl enable-linger $(id -un)\` there"
}

# port_speed PATH: fails unless it is a serial port. A pipe is not opened, as its writer would see a reader.
port_speed() {
    [ -c "$1" ] && stty -F "$1" speed
}

# write_whole FILE TEXT
write_whole() {
    mkdir -p "${1%/*}"
    printf %s "$2" >"$1.$$"
    sync "$1.$$"
    mv "$1.$$" "$1"
    sync "${1%/*}"
}

# write_unit UNIT TEXT
write_unit() {
    write_whole "$(unit_file "$1")" "$2"
    systemctl --user daemon-reload
}

restart_unit() {
    systemctl --user daemon-reload # in case an earlier command was cut off in write_unit
    systemctl --user restart "$1"
    sleep 1 # a program that cannot start counts as active until it has exited
}

unit_state() {
    systemctl --user show "$1" --property=ActiveState --property=UnitFileState
    if lingers; then echo Linger=yes; else echo Linger=no; fi
}
