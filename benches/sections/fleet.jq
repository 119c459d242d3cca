# A fleet report from rows of [number, whether it fails, whether it lacks label-7, label values].

def checks($fails): [
  (range(4) | {area: "dns", target: null, name: "nameserver \(.)", status: "ok"}),
  (("aws-sts", "aws-eks-auth", "registry") as $target
    | ("resolve", "classical handshake", "post-quantum handshake", "certificate")
    | {area: "endpoint", $target, name: ., status: (if $fails and $target == "aws-sts" then "failure" else "ok" end)})
  | . + {detail: "TLS 1.3, X25519MLKEM768, 1,495 bytes", durationSeconds: 0.004}
];

def finding: {
  code: "tcp_timeout", level: "failure", target: "aws-sts", summary: "No SYN is answered.",
  evidence: [range(5) | "attempt \(.): no answer"], fix: "Check the routes."
};

def member: . as [$number, $failure, $lacks, $values] | ($failure == 1) as $fails | {
  name: "node-\($number)",
  state: "reporting",
  status: (if $fails then "failure" else "ok" end),
  node: {network: "pod", pool: "pool-\($number % 12)", zone: "zone-\($number % 5)", nameservers: ["10.96.0.10"]},
  labels: ([$values | to_entries[] | select(.key != 7 or ($lacks | not))
    | {key: "example.com/label-\(.key)", value: "value-\(.value)"}] | from_entries),
  checks: checks($fails),
  findings: [select($fails) | finding]
};

{kind: "FleetReport", schemaVersion: 1, time: "2026-01-01T00:00:00Z", nodes: map(member)}
