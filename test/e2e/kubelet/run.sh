#!/usr/bin/env bash
# Starts containerd, loads the images, and becomes a kubelet.
# usage: run.sh NODE ADDRESS/BITS BRIDGE PAUSE-PROGRAM IMAGE-TARBALL...
set -euo pipefail
node=$1 prefix=$2 bridge=$3 pause=$4 address=${2%/*}
shift 4
if [[ ${E2E_SETUP:-} != kubelet || -z ${E2E_ISOLATED:-} ]]; then
  echo "a kubelet changes its host: run this only through 'make e2e-kubelet'" >&2
  exit 1
fi
mkdir -p /var/lib/e2e/{cni,pause}
cd /var/lib/e2e

tar -cf pause/layer.tar -C "${pause%/*}" "${pause##*/}"
cat >pause/config.json <<JSON
{"os": "linux", "architecture": "$(go env GOARCH)", "config": {"Entrypoint": ["/${pause##*/}"], "User": "65535"},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <pause/layer.tar | cut -c-64)"]}}
JSON
echo '[{"Config": "config.json", "RepoTags": ["localhost/pause:latest"], "Layers": ["layer.tar"]}]' >pause/manifest.json
tar -cf pause.tar -C pause manifest.json config.json layer.tar

cat >cni/bridge.conflist <<JSON
{"cniVersion": "0.4.0", "name": "e2e", "plugins": [{"type": "bridge", "bridge": "$bridge", "ipam": {"type": "host-local",
 "subnet": "${address%.*}.0/${prefix#*/}", "gateway": "$address", "routes": [{"dst": "0.0.0.0/0", "gw": "$address"}]}}]}
JSON
cat >containerd.toml <<TOML
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:latest"
  # Loading a profile would change the host.
  disable_apparmor = true
  restrict_oom_score_adj = true
  containerd.snapshotter = "native"
  cni = {bin_dir = "${E2E_CNI_DIR:-/usr/lib/cni}", conf_dir = "$PWD/cni"}
TOML
containerd --config containerd.toml &
until [[ -S /run/containerd/containerd.sock ]]; do kill -0 $! && sleep 0.1 || exit; done
for image in pause.tar "$@"; do
  ctr --connect-timeout 60s --namespace k8s.io images import --snapshotter native "$image"
done

cat >kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
failSwapOn: false
oomScoreAdj: 0
makeIPTablesUtilChains: false
volumePluginDir: $PWD/volume-plugins
clusterDNS: [$address]
clusterDomain: cluster.local
resolvConf: ""
# Only the suite's own network namespace can reach it.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
# The host's free memory and disk are not this node's to manage.
evictionHard: {memory.available: "0%", nodefs.available: "0%", nodefs.inodesFree: "0%", imagefs.available: "0%", imagefs.inodesFree: "0%"}
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
YAML
exec kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --hostname-override "$node" --node-ip "$address"
