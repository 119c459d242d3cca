#!/bin/bash
#
# Other ways out:
#   other-proxies  on 198.18.1.1, for lab:sesame: Squid as an https:// proxy (port 3129), and microsocks (1080).
#                  Both know sts.lab.test, and Squid allows no other name
PACKAGES+=(squid-openssl microsocks)

is_listening() { [[ -n $(inside "$1" ss -Hltn "sport = $2") ]]; } # namespace, port

scenario_other_proxies() {
  ip -n "$FW" route change 198.18.3.0/24 via 198.18.2.2 src 198.18.1.1
  certificate proxy -subj /CN=proxy -CA "$RUN/ca.crt" -CAkey "$RUN/ca.key" \
    -addext basicConstraints=critical,CA:FALSE -addext subjectAltName=IP:198.18.1.1
  chmod a+r "$RUN/proxy.key"
  echo '198.18.3.2 sts.lab.test denied.lab.test' >"$RUN/other-proxies.hosts"
  echo "lab:$(openssl passwd -apr1 sesame)" >"$RUN/https-proxy.users"
  cat >"$RUN/https-proxy.conf" <<E
https_port 198.18.1.1:3129 tls-cert=$RUN/proxy.crt tls-key=$RUN/proxy.key
hosts_file $RUN/other-proxies.hosts
dns_nameservers 127.0.0.1
auth_param basic program /usr/lib/squid/basic_ncsa_auth $RUN/https-proxy.users
acl known proxy_auth REQUIRED
acl allowed dstdomain -n sts.lab.test
http_access deny !known
http_access allow allowed
http_access deny all
visible_hostname proxy
pid_filename none
access_log none
cache_log /dev/null
cache deny all
pinger_enable off
max_filedescriptors 1024
shutdown_lifetime 0 seconds
E
  nsenter "--net=/run/netns/$FW" squid -N -d1 -n "https${LAB_INSTANCE:-}" -f "$RUN/https-proxy.conf" \
    </dev/null >"$RUN/https-proxy.log" 2>&1 &
  echo $! >"$RUN/https-proxy.pid"
  # shellcheck disable=SC2016
  nsenter "--net=/run/netns/$FW" unshare --mount sh -c \
    'mount --bind "$0" /etc/hosts && exec microsocks -i 198.18.1.1 -u lab -P sesame' "$RUN/other-proxies.hosts" \
    </dev/null >"$RUN/socks.log" 2>&1 &
  echo $! >"$RUN/socks.pid"
  wait_for is_listening "$FW" 3129
  wait_for is_listening "$FW" 1080
}
