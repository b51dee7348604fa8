unit_file() {
    echo "${XDG_CONFIG_HOME:-$HOME/.config}/systemd/user/$1"
}

# unit_is_ours UNIT FIRST_LINE
unit_is_ours() {
    [ "$(head -n 1 "$(unit_file "$1")")" = "$2" ]
}

lingers() {
    [ "$(loginctl show-user "$(id -un)" --property=Linger)" = Linger=yes ]
}

# prepare_service UNIT FIRST_LINE SOURCE
prepare_service() {
    file=$(unit_file "$1")
    [ ! -e "$file" ] || unit_is_ours "$1" "$2" || die "$file exists, and radaredge did not write it; move it away"
    [ -p "$3" ] || [ -c "$3" ] || die "$3 is not a device or a named pipe"
    [ -r "$3" ] || die "$(id -un) may not read $3"
    systemctl --user show-environment >/dev/null || die "there is no systemd user session, so no service can run"
    lingers || loginctl --no-ask-password enable-linger || true
    lingers || die "the service would not start at boot; run \`sudo loginctl enable-linger $(id -un)\` there"
}

# install_unit UNIT TEXT
install_unit() {
    file=$(unit_file "$1")
    mkdir -p "${file%/*}"
    printf %s "$2" >"$file.$$"
    sync "$file.$$"
    mv "$file.$$" "$file"
    systemctl --user daemon-reload
    systemctl --user enable "$1"
}

restart_unit() {
    systemctl --user restart "$1"
    sleep 1 # a program that cannot start counts as active until it has exited
}

unit_state() {
    systemctl --user show "$1" --property=ActiveState --property=UnitFileState
    if lingers; then echo Linger=yes; else echo Linger=no; fi
}
