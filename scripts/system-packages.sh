#!/bin/sh
# Installs the Debian packages that a target of the Makefile lacks.
set -eu
command -v apt-get >/dev/null || exit 0

qt="libegl1 libgl1 libfontconfig1 libdbus-1-3 libglib2.0-0 libxkbcommon0"
window="$qt libglu1-mesa libgl1-mesa-dri libxss1"
console="libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 libxkbcommon-x11-0"
grep -q '^ID=ubuntu' /etc/os-release && firefox=firefox || firefox=firefox-esr
browsers="chromium $firefox webkit2gtk-driver poppler-utils"
case $1 in
    venv) wanted="python3-venv" ;;
    demo) wanted="$window $console"; [ -n "${DISPLAY:-}" ] || wanted="$wanted xvfb xauth" ;;
    test) wanted="$window $console xvfb xauth xdotool openbox x11-xserver-utils iproute2 git $browsers libatomic1 fonts-noto-core fonts-noto-cjk" ;;
    test-windows) wanted="$window xvfb xauth wine wine64 binutils-mingw-w64-x86-64" ;;
esac

missing=""
for package in $wanted; do
    # Debian 13 has renamed some libraries.
    dpkg-query -W -f '${Status}' "$package" "${package}t64" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing:$missing"
[ "$(id -u)" = 0 ] && as_root="" || as_root="sudo"
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
