# shellcheck shell=bash
# The OCI archives that each node loads. Their names start with localhost/, which containerd takes as written.

# Serves as every workload, and as the pod sandbox.
build_busybox_image() {
  local layout=$WORK/busybox/layout bundle=$WORK/busybox/bundle applet
  local image=$layout:localhost/busybox:test
  mkdir "$WORK/busybox"
  umoci init --layout "$layout"
  umoci new --image "$image"
  umoci unpack --image "$image" "$bundle"
  install -D "$(command -v busybox)" "$bundle/rootfs/bin/busybox"
  for applet in cat cp date grep mv nc printf sh sleep touch tr; do
    ln -s busybox "$bundle/rootfs/bin/$applet"
  done
  umoci repack --image "$image" "$bundle"
  umoci config --image "$image" --config.env PATH=/bin --config.cmd sleep --config.cmd 86400
  tar --create --file "$WORK/images/busybox.tar" --directory "$layout" oci-layout index.json blobs
}

# build_images OPERATOR_BINARY
build_images() {
  mkdir "$WORK/images"
  "$(dirname "${BASH_SOURCE[0]}")/../../../config/image/build-oci" \
    --binary "$1" --tag localhost/condo:test --output "$WORK/images/condo.tar" >/dev/null
  build_busybox_image
}
