# shellcheck shell=bash
# Debian's container tools, unpacked rather than installed, since installing containerd starts a service.

packages=(busybox-static containerd containernetworking-plugins iproute2 iptables runc umoci)

# fetch_packages FOLDER: unpacks the packages, and those of their dependencies that the host lacks.
fetch_packages() {
  local folder=$1 staging deb tool
  staging=$(mktemp -d "$folder.XXXXXX")
  mkdir -p "$WORK"/apt/{lists,archives}/partial
  local apt=(apt-get -qq -o Dir::State::Lists="$WORK/apt/lists" -o Dir::Cache="$WORK/apt"
    -o Debug::NoLocking=true -o APT::Sandbox::User=root)
  "${apt[@]}" update
  "${apt[@]}" install --download-only --reinstall --no-install-recommends "${packages[@]}"
  for deb in "$WORK"/apt/archives/*.deb; do
    dpkg --extract "$deb" "$staging"
  done
  # Debian makes these links in an install script.
  for tool in ip{,6}tables{,-save,-restore}; do
    ln -s xtables-nft-multi "$staging/usr/sbin/$tool"
  done
  mv -T "$staging" "$folder"
}

# use_packages CACHE: sets $PACKAGES to the unpacked tree and makes its programs runnable.
use_packages() {
  local key libraries
  mkdir -p "$1"
  key=$(cat "${BASH_SOURCE[0]}" /etc/os-release | sha256sum)
  PACKAGES=$(realpath "$1")/${key:0:12}
  [[ -d $PACKAGES ]] || fetch_packages "$PACKAGES"
  libraries=lib/$(uname -m)-linux-gnu
  export PATH=$PACKAGES/usr/sbin:$PACKAGES/usr/bin:$PACKAGES/sbin:$PACKAGES/bin:$PATH
  export LD_LIBRARY_PATH=$PACKAGES/usr/$libraries:$PACKAGES/$libraries
  export XTABLES_LIBDIR=$PACKAGES/usr/$libraries/xtables
}
