#!/bin/bash
# Imitations of the clouds' identity services, their webhooks, and images with their real SDKs, for the
# cluster of cluster.sh. The real names and addresses lead to the imitations, and only inside that cluster.
#
#   identity.sh setup            the SDKs (PyPI, npm), and the images in cluster/identity/image/Dockerfile
#   identity.sh up eks|aks|gke   starts the imitations, and labels the Nodes as that platform does
#   identity.sh down
#
# k-n1 serves workload identity, and its IMDS has a hop limit of 1. k-n2 hands pods the node's own
# identity: it has no Pod Identity agent, and no GKE metadata server.
# $K/state/identity/trust.json says whom the clouds trust, and is read for each request.
# $K/state/identity/requests.json records each request.
# The pod label istio.io/rev=open or =closed adds a mesh's sidecar, which passes or blocks TLS.
# The webhooks skip a namespace with the label lab.test/webhooks=off.
set -euo pipefail
HERE=$(dirname "$(readlink -f "$0")")
export K=${K:-${TMPDIR:-/tmp}/nodeprobe-cluster}
SOURCE=$HERE/cluster/identity
BUILD=$K/src/identity
SDKS=$BUILD/root/opt/sdks
ARCHIVE=$K/images/sdks.tar
STATE=$K/state/identity
TAGS=(env store bare own-roots)
HOSTS='198.18.2.1 sts.eu-west-1.amazonaws.com
198.18.2.2 sts.amazonaws.com
198.18.2.3 login.microsoftonline.com
198.18.2.4 sts.googleapis.com iamcredentials.googleapis.com
198.18.2.5 oidc.lab.test
198.18.2.6 webhooks.lab.test
169.254.169.254 metadata.google.internal
169.254.170.23 pod-identity.lab.test'
NO_AGENT=(INPUT -s 198.18.130.0/24 -d 169.254.170.23 -j DROP)
declare -A LABELS=(
  [eks]='eks.amazonaws.com/nodegroup=lab topology.k8s.aws/zone-id=euw1-az1 topology.kubernetes.io/region=eu-west-1'
  [aks]='kubernetes.azure.com/agentpool=lab kubernetes.azure.com/cluster=lab topology.kubernetes.io/region=westeurope'
  [gke]='cloud.google.com/gke-nodepool=lab topology.kubernetes.io/region=europe-west1'
)
GKE_METADATA=iam.gke.io/gke-metadata-server-enabled

cluster() { "$HERE/cluster.sh" "$@"; }
die() { echo "identity.sh: $*" >&2; exit 1; }
addresses() { cut -d' ' -f1 <<<"$HOSTS"; }

# ---- images
python_sdk() { # directory, requirement...
  local dir=$SDKS/$1
  /usr/bin/python3 -m pip install -q --no-compile --root-user-action ignore --no-warn-conflicts --target "$dir" "${@:2}"
  # The models of AWS's other services are most of botocore's size.
  find "$dir/botocore/data" -mindepth 1 -maxdepth 1 -type d ! -name sts -exec rm -r {} +
}
node_sdk() { # directory, package...
  PATH=$BUILD/node/bin:$PATH npm install --prefix "$SDKS/$1" --silent --ignore-scripts --no-audit --no-fund --no-package-lock "${@:2}"
}
install_sdks() {
  if ! /usr/bin/python3 -m pip --version >/dev/null 2>&1; then
    apt-get -qq -o DPkg::Lock::Timeout=300 update
    apt-get -qq -y -o DPkg::Lock::Timeout=300 install --no-install-recommends python3-pip
  fi
  rm -rf "$BUILD"; mkdir -p "$SDKS"
  micromamba create -q -y -p "$BUILD/node" -c conda-forge nodejs=22
  python_sdk python boto3==1.45.10 botocore==1.45.10 azure-identity==1.27.1 google-auth==2.63.7
  python_sdk boto3-1.28 boto3==1.28.0 botocore==1.31.0    # before Pod Identity, and with global STS
  python_sdk boto3-1.9 boto3==1.9.199 botocore==1.12.199  # before IRSA
  node_sdk js-3 @aws-sdk/credential-providers@3.1199.0
  node_sdk js-2.1000 aws-sdk@2.1000.0                     # before Pod Identity, and with global STS
  find "$SDKS" \( -name '*.d.ts' -o -name dist-es -o -path '*/aws-sdk/dist' \) -prune -exec rm -r {} +
  add_runtimes
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj '/CN=Lab clouds CA' \
    -addext keyUsage=critical,keyCertSign -keyout "$BUILD/ca.key" -out "$BUILD/ca.crt" 2>/dev/null
}
add_runtimes() { # with no registry to pull from, the programs and their libraries are copied from this machine
  local root=$BUILD/root programs=(/usr/bin/python3 /usr/sbin/nft "$BUILD/node/bin/node")
  { ldd "${programs[@]}" /usr/lib/python3.11/lib-dynload/*.so | grep -oP '\s\K/\S+(?= \()'
    printf '%s\n' "${programs[@]}" /lib/*/libgcc_s.so.1
  } | xargs realpath -s | sort -u | xargs cp --parents --dereference -t "$root"
  tar -c -C / --exclude 'config-*' --exclude test usr/lib/python3.11 | tar -x -C "$root"
  strip "$root$BUILD"/node/lib/*.so*
  install -D "$K/src/busybox/deb/bin/busybox" "$root/bin/busybox"
  ln -s "$BUILD/node/bin/node" "$root/usr/bin/node"
  mkdir "$root$BUILD/node/ssl"
  ln -s /etc/ssl/certs/ca-certificates.crt "$root$BUILD/node/ssl/cert.pem"
  /usr/bin/python3 -W ignore -m compileall -q --invalidation-mode unchecked-hash -s "$root" -p / "$SDKS"
}
build_images() {
  local tag out=$BUILD/oci
  cp "$SOURCE"/image/* "$BUILD"
  cp "$SDKS/python/certifi/cacert.pem" "$BUILD/public.crt"
  cat "$BUILD"/{public,ca}.crt >"$BUILD/both.crt"
  printf 'node\noci\nca.key\n' >"$BUILD/.containerignore"
  rm -rf "$out"
  cluster buildah build -q --pull-never --network host --target base -t localhost/sdks:base "$BUILD" >/dev/null
  for tag in "${TAGS[@]}"; do
    cluster buildah build -q --pull-never --network host --build-arg BASE=localhost/sdks:base --target "$tag" \
      -t "localhost/sdks:$tag" "$BUILD" >/dev/null
    cluster buildah push -q --compression-format zstd --compression-level 1 \
      "localhost/sdks:$tag" "oci:$out:localhost/sdks:$tag"
  done
  tar -cf "$ARCHIVE" -C "$out" .
}
if_changed() { # step, what it depends on
  local sum stamp=$BUILD/$1.sum
  sum=$(sha256sum <<<"$2")
  [[ $(cat "$stamp" 2>/dev/null) != "$sum" ]] || return 0
  "$1"
  echo "$sum" >"$stamp"
}
setup() {
  cluster setup
  if_changed install_sdks "$(declare -f install_sdks python_sdk node_sdk add_runtimes)"
  if_changed build_images "$(declare -f build_images; cat "$SOURCE"/image/*)"
}

# ---- the imitations
webhooks() {
  cat <<EOF
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: identity-lab}
webhooks:
EOF
  webhook mesh Fail '{matchExpressions: [{key: istio.io/rev, operator: Exists}]}'
  webhook aws Ignore '{matchExpressions: [{key: eks.amazonaws.com/skip-pod-identity-webhook, operator: DoesNotExist}]}'
  webhook azure Fail '{matchLabels: {azure.workload.identity/use: "true"}}'
}
webhook() { # name, failure policy, the pods that it sees
  cat <<EOF
- name: $1.lab.test
  clientConfig: {url: "https://198.18.2.6/$1", caBundle: $(base64 -w0 "$BUILD/ca.crt")}
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
  namespaceSelector: {matchExpressions: [{key: lab.test/webhooks, operator: NotIn, values: ["off"]}]}
  objectSelector: $3
  failurePolicy: $2
  sideEffects: None
  admissionReviewVersions: [v1]
EOF
}
# The imitation runs outside the cluster. This pod is what an operator would see of the agent.
agent_pod() {
  cluster kubectl -n kube-system run eks-pod-identity-agent --image localhost/pause:local \
    --labels app.kubernetes.io/name=eks-pod-identity-agent --overrides '{"spec": {"nodeName": "k-n1"}}'
}
is_ready() {
  cluster kubectl -n kube-system run ready --image none --labels azure.workload.identity/use=true --dry-run=server -o yaml |
    grep -q AZURE_TENANT_ID && cluster node n1 getent hosts oidc.lab.test
}
up() {
  local address names labels=${LABELS[${1:-none}]:-} deadline
  [[ -n $labels ]] || die "up eks|aks|gke"
  [[ -f $ARCHIVE ]] || die "run 'setup' first"
  [[ ! -e $STATE ]] || die "already up: run 'down' first"
  cluster node n2 ctr -n k8s.io images ls -q | grep localhost/sdks >/dev/null || cluster load-image "$ARCHIVE" >/dev/null
  mkdir "$STATE"
  cp "$SOURCE/trust.json" "$BUILD/ca.crt" "$STATE"
  echo "$HOSTS" >"$K/state/hosts"
  names=$(cut -d' ' -f2- <<<"$HOSTS" | xargs printf 'DNS:%s,')
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 90 -subj /CN=clouds \
    -CA "$BUILD/ca.crt" -CAkey "$BUILD/ca.key" -keyout "$STATE/server.key" -out "$STATE/server.crt" \
    -addext basicConstraints=critical,CA:FALSE -addext "subjectAltName=${names}IP:198.18.2.6" 2>/dev/null
  for address in $(addresses); do ip -n k-cp address add "$address/32" dev lo; done
  cluster run iptables -I "${NO_AGENT[@]}"
  # shellcheck disable=SC2086
  cluster kubectl label nodes --all --overwrite $labels >/dev/null
  [[ $1 != gke ]] || cluster kubectl label node k-n1 $GKE_METADATA=true >/dev/null
  [[ $1 != eks ]] || agent_pod >/dev/null
  cluster spawn identity env "PYTHONPATH=$SDKS/python" /usr/bin/python3 -B "$SOURCE/clouds/main.py" "$K/state" "$1"
  webhooks | cluster kubectl apply -f - >/dev/null
  deadline=$((SECONDS + 60))
  until is_ready >/dev/null 2>&1; do
    ((SECONDS < deadline)) || die "the imitations did not start; see $K/state/log/identity.log"
    sleep 0.3
  done
  [[ $1 != eks ]] ||
    cluster kubectl -n kube-system wait pod/eks-pod-identity-agent --for condition=Ready --timeout 60s >/dev/null
}
down() {
  local address
  [[ -e $STATE && -e /run/netns/k-cp ]] || return 0
  cluster kubectl delete mutatingwebhookconfiguration identity-lab --ignore-not-found >/dev/null
  cluster kubectl -n kube-system delete pod eks-pod-identity-agent --ignore-not-found --now >/dev/null
  cluster stop identity
  # shellcheck disable=SC2046
  cluster kubectl label nodes --all $(grep -oP '\S+(?==)' <<<"${LABELS[*]}" | sort -u | sed 's/$/-/') $GKE_METADATA- >/dev/null
  cluster run iptables -D "${NO_AGENT[@]}"
  for address in $(addresses); do ip -n k-cp address del "$address/32" dev lo; done
  : >"$K/state/hosts"
  rm -r "$STATE"
}

case ${1:-} in
  setup | up | down) "$@" ;;
  *) sed -n '2,/^set /s/^# \?//p' "$0"; exit 2 ;;
esac
