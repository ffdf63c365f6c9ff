#!/bin/sh
# Runs conda-forge's buildah, which looks for its helper and its policy only where a system package would put them.
set -eu
prefix=$(dirname "$(dirname "$(realpath "$(dirname "$0")/conda/buildah")")")
for word; do
	shift
	set -- "$@" "$word"
	if [ "$word" = build ] || [ "$word" = push ]; then
		[ -e /etc/containers/policy.json ] || set -- "$@" "--signature-policy=$prefix/etc/containers/policy.json"
	fi
done
CONTAINERS_HELPER_BINARY_DIR="$prefix/lib/podman" exec "$prefix/bin/buildah" "$@"
