#!/bin/bash
#
# Loss:
#   lossy  lossy-syn                  $LOSS percent (30) of connections die after, or at, their SYN
#   half-reset                        half of all connections are reset after their SYN
#   eight-addresses                   no fault: the name has eight addresses
LOSS=${LOSS:-30}

# A hash of the client's port picks the connections, so that retransmissions are lost too.
drop_connections() { # nftables match
  drop "$MID" forward "ip daddr 198.18.3.2 $1 jhash tcp sport mod 100 seed $RANDOM < $LOSS"
}

scenario_lossy() { drop_connections 'tcp flags & syn == 0'; }
scenario_lossy_syn() { drop_connections ''; }

scenario_half_reset() {
  rule "$MID" forward "tcp dport 443 tcp flags & syn == 0 jhash tcp sport mod 2 seed $RANDOM < 1 reject with tcp reset"
}

scenario_eight_addresses() {
  local host
  for host in {3..9}; do
    ip -n "$CLOUD" addr add "198.18.3.$host/24" dev left
    endpoint_addresses+=("198.18.3.$host")
  done
}
