# shellcheck shell=bash
# What the sections share. benches/run gives them BINARY, which is the image's, OPERATOR, which is the
# whole command, and WORK for their files.
set -euo pipefail
shopt -s inherit_errexit
: "${BINARY:?start with benches/run}" "${WORK:?}" "${LAB:?}"

NETWORK=tests/lab/network.sh
# shellcheck disable=SC2034
LAB_FLAGS=(--ca-file "$LAB/run/ca.crt" --resolv-conf "$LAB/run/resolv.conf" --dns-service-ip 198.18.1.10 --cloud none)
# shellcheck disable=SC2034
AS_IN_IMAGE=(env "$(sed -n 's/^ENV \(MALLOC_\)/\1/p' Dockerfile)")

die() { echo "benches: $*" >&2; exit 2; }

calculate() { # printf format, awk expression
  awk "BEGIN { printf \"$1\", ($2) }"
}

# The goal stays out of the manual, and decides the exit status.
row() { # figure, goal, what was measured, awk condition for the goal
  echo "| $1 | $3 |" >>"$WORK/rows"
  [[ $(calculate %d "$4") != 0 ]] || echo "missed: $1: $3; the goal is $2" >>"$WORK/missed"
}

median() { sort -g | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'; }

# Prints the milliseconds that a command takes, and leaves its output in $WORK/output.
timed() { # expected exit status, command...
  local start=$EPOCHREALTIME status=0
  "${@:2}" >"$WORK/output" 2>"$WORK/log" || status=$?
  calculate '%.1f\n' "($EPOCHREALTIME - $start) * 1000"
  ((status == $1)) || die "$2 ended with status $status: $(head -qc 2000 "$WORK/log" "$WORK/output")"
}

# Starts a server that prints its address first, and writes $WORK/kubeconfig for it.
simulated_api() { # command...
  : >"$WORK/requests"
  "$@" >"$WORK/requests" &
  server=$!
  trap 'kill $server' EXIT
  until [[ -s $WORK/requests ]]; do
    kill -0 $server || die "the simulated API did not start"
    sleep 0.1
  done
  jq -n --arg server "http://$(head -1 "$WORK/requests")" '{
    "current-context": "simulated",
    contexts: [{name: "simulated", context: {cluster: "simulated"}}],
    clusters: [{name: "simulated", cluster: {$server, "insecure-skip-tls-verify": true}}]
  }' >"$WORK/kubeconfig"
}

# Runs this section again, on the node of a lab that lasts for that run.
on_lab_node() { # scenario, arguments...
  [[ -x $LAB/suricata/usr/bin/suricata ]] || $NETWORK setup >&2
  trap '$NETWORK down' EXIT
  $NETWORK up "$1" >&2
  # Bash would exec a bare last command of a substitution, and so skip the trap.
  $NETWORK run "$0" "${@:2}" || return
}

# Prints the path of a config with that many targets, all of them the lab's nginx.
config() {
  jq -n --argjson count "$1" \
    '{targets: [range($count) | {name: "target-\(.)", endpoint: "sts.lab.test"}]}' >"$WORK/config.yaml"
  echo "$WORK/config.yaml"
}

# Puts the Dockerfile's last stage around the binary that is already built, as $K/images/nodeprobe.tar.
build_image() {
  mkdir -p "$WORK/image"
  cp LICENSE "$WORK/image"
  cp "$BINARY" "$WORK/image/nodeprobe"
  sed -n '/^FROM scratch/,$ { s/--from=build //; p }' Dockerfile >"$WORK/image/Dockerfile"
  tests/lab/cluster.sh setup >&2
  tests/lab/cluster.sh build nodeprobe:lab "$WORK/image" -q >&2
}
