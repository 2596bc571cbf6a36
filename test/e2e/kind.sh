#!/usr/bin/env bash
# Runs a command against a new kind cluster and an AWS emulator, and removes both afterwards.
set -euo pipefail
name=outrigger-e2e

case ${E2E_AWS:-localstack} in
localstack)
  : "${LOCALSTACK_AUTH_TOKEN:?LocalStack serves Auto Scaling from its paid Base plan up: set a token, or E2E_AWS=moto}"
  port=4566 emulator=(--env LOCALSTACK_AUTH_TOKEN --env EC2_VM_MANAGER=mock localstack/localstack-pro)
  ;;
moto) port=5000 emulator=(motoserver/moto:5.1.22) ;;
*) echo "E2E_AWS is '$E2E_AWS': use localstack or moto" >&2 && exit 1 ;;
esac

KUBECONFIG=$(mktemp)
export KUBECONFIG
trap 'docker rm --force $name; kind delete cluster --name $name; rm "$KUBECONFIG"' EXIT
docker run --detach --name $name --publish "127.0.0.1::$port" "${emulator[@]}"
kind create cluster --name $name --wait 3m
for image in "$E2E_IMAGES"/*-image_*.tar; do
  kind load image-archive --name $name "$image"
done

# Pods reach the suite, which stands in front of the emulator, at their node's gateway.
E2E_NODE=$name-control-plane \
  E2E_HOST=$(docker inspect --format '{{.NetworkSettings.Networks.kind.Gateway}}' $name-control-plane) \
  E2E_EMULATOR=http://$(docker port $name $port/tcp) \
  "$@"
