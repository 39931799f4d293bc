# shellcheck shell=bash
# Images for the namespace cluster, made from Debian's packages because no registry is assumed.

BASE_IMAGE=localhost/python-base

buildah() { command buildah --root "$STATE/buildah" --runroot "$STATE/buildah-run" "$@"; }

# The sandbox of every pod. With its shell, it also serves tests as a sidecar.
create_pause_image() {
  [ ! -f "$STATE/pause.tar" ] || return 0
  local container root
  container=$(buildah from scratch)
  root=$(buildah mount "$container")
  install -D /bin/busybox "$root/bin/busybox"
  for program in sh sleep wget; do ln -s busybox "$root/bin/$program"; done
  buildah config --entrypoint '["/bin/sleep", "inf"]' --env PATH=/bin "$container"
  buildah commit -q --rm "$container" "docker-archive:$STATE/pause.new:localhost/pause:1" >/dev/null
  mv "$STATE/pause.new" "$STATE/pause.tar"
}

# Stands in for the Dockerfile's python:slim, which is also Debian with Python.
create_base_image() {
  ! buildah inspect --type image $BASE_IMAGE >/dev/null 2>&1 || return 0
  local container sources=()
  [ ! -f /etc/apt/sources.list.d/debian.sources ] || sources=(/etc/apt/sources.list.d/debian.sources)
  # shellcheck source=/dev/null
  mmdebstrap --quiet --variant=apt --include=python3,python3-venv,python-is-python3,ca-certificates \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    "$(source /etc/os-release && echo "$VERSION_CODENAME")" "$STATE/base.tar" "${sources[@]}"
  container=$(buildah from scratch)
  buildah add -q "$container" "$STATE/base.tar" /
  buildah config --env PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin "$container"
  buildah commit -q --rm "$container" $BASE_IMAGE >/dev/null
  rm "$STATE/base.tar"
}

build_dockerfile() {
  create_base_image
  buildah bud -q --layers --isolation chroot --network host -v /etc/ssl/certs:/etc/ssl/certs:ro \
    --build-arg BASE_IMAGE=$BASE_IMAGE ${PIP_INDEX_URL:+--build-arg PIP_INDEX_URL} -t localhost/last-build "$1" >/dev/null
}

container_of_dockerfile() {
  build_dockerfile "$1"
  buildah from localhost/last-build
}

build_minio() {
  local container entrypoint='["/minio"]'
  container=$(buildah from scratch)
  buildah copy -q "$container" "$STATE/conda/bin/minio" /minio >/dev/null
  if [ "$(uname -m)" != x86_64 ]; then
    buildah copy -q "$container" "$(readlink -f /usr/bin/qemu-x86_64-static)" /qemu >/dev/null
    entrypoint='["/qemu", "/minio"]'
  fi
  buildah config --entrypoint "$entrypoint" "$container"
  echo "$container"
}

# provide IMAGE COMMAND...: if a node lacks IMAGE, make it from the container that COMMAND builds and names.
# It travels by an uncompressed OCI layout, so a layer that the layout or a node already holds costs nothing.
provide() {
  local container lacking=()
  for n in "${NODES[@]}"; do
    [ -n "$(node_ctr "$n" images ls --quiet "name==$1")" ] || lacking+=("$n")
  done
  [ ${#lacking[@]} != 0 ] || return 0
  container=$("${@:2}")
  rm -f "$STATE/layout/index.json"
  buildah commit -q --rm --disable-compression "$container" "oci:$STATE/layout:$1" >/dev/null
  for n in "${lacking[@]}"; do
    node_ctr "$n" content ls --quiet | sed 's|^sha256:|./blobs/sha256/|' >"$STATE/node$n/blobs"
    tar -C "$STATE/layout" --exclude-from "$STATE/node$n/blobs" -c . | node_ctr "$n" images import - >/dev/null
  done
}
