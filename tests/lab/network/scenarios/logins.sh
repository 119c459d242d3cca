#!/bin/bash
#
# Servers that count failed connections, on 198.18.3.2, with their default limits:
#   logins  MariaDB (port 3306, user lab), PostgreSQL (5432, user postgres) and OpenSSH 10 (22, root with the
#           key $LAB/run/ssh-key). PostgreSQL logs each connection to $LAB/run/postgres.log
PACKAGES+=(postgresql-15 mariadb-server mariadb-client)

# Debian 12's OpenSSH is older than PerSourcePenalties.
setup_logins() {
  [[ -d $LAB/openssh ]] || micromamba create -q -y -p "$LAB/openssh" -c conda-forge 'openssh=10'
}

scenario_logins() { start_postgres; start_mariadb; start_sshd; }

start_postgres() {
  local bin=/usr/lib/postgresql/15/bin as=(setpriv --reuid postgres --regid postgres --clear-groups)
  install -d -o postgres -m 700 "$RUN/postgres"
  (cd / && "${as[@]}" $bin/initdb --no-sync --auth trust "$RUN/postgres" >/dev/null)
  echo 'host all all 198.18.1.2/32 trust' >>"$RUN/postgres/pg_hba.conf"
  nsenter "--net=/run/netns/$CLOUD" "${as[@]}" $bin/postgres -D "$RUN/postgres" -h 198.18.3.2 -k '' \
    -c log_connections=on </dev/null >"$RUN/postgres.log" 2>&1 &
  echo $! >"$RUN/postgres.pid"
  wait_for grep -qs 'ready to accept connections' "$RUN/postgres.log"
}

# MariaDB counts errors only for hosts whose names it looks up, so it gets a hosts file.
start_mariadb() {
  local options=(--no-defaults "--datadir=$RUN/mariadb" --innodb-log-file-size=4M --innodb-buffer-pool-size=16M)
  mariadb-install-db "${options[@]}" --skip-test-db --skip-name-resolve >"$RUN/mariadb.log" 2>&1
  echo "CREATE USER lab IDENTIFIED BY 'sesame';" >"$RUN/mariadb.sql"
  echo '198.18.1.2 node.lab.test' >"$RUN/mariadb.hosts"
  # shellcheck disable=SC2016
  nsenter "--net=/run/netns/$CLOUD" unshare --mount sh -c 'mount --bind "$0" /etc/hosts && exec "$@"' "$RUN/mariadb.hosts" \
    mariadbd "${options[@]}" --user=root --bind-address=198.18.3.2 "--socket=$RUN/mariadb.sock" \
    "--init-file=$RUN/mariadb.sql" </dev/null >"$RUN/mariadb.log" 2>&1 &
  echo $! >"$RUN/mariadb.pid"
  wait_for grep -qs 'ready for connections' "$RUN/mariadb.log"
}

# sshd wants users and an empty folder of its own, which it gets in a private view of the files.
start_sshd() {
  local bin=$LAB/openssh/bin key
  for key in ssh-host-key ssh-key; do "$bin/ssh-keygen" -q -t ed25519 -N '' -f "$RUN/$key"; done
  printf '%s\n' 'ListenAddress 198.18.3.2' "HostKey $RUN/ssh-host-key" "AuthorizedKeysFile $RUN/ssh-key.pub" \
    'StrictModes no' 'PidFile none' >"$RUN/sshd.conf"
  printf '%s\n' 'root:x:0:0::/:/bin/sh' 'sshd:*:65534:65534::/:/bin/false' >"$RUN/sshd.passwd"
  echo 'root:*:::::::' >"$RUN/sshd.shadow"
  # shellcheck disable=SC2016
  nsenter "--net=/run/netns/$CLOUD" unshare --mount sh -c 'mount --bind "$0.passwd" /etc/passwd &&
    mount --bind "$0.shadow" /etc/shadow && mount -t tmpfs none /var && mkdir /var/empty && exec "$1" -D -e -f "$0.conf"' \
    "$RUN/sshd" "$bin/sshd" </dev/null >"$RUN/sshd.log" 2>&1 &
  echo $! >"$RUN/sshd.pid"
  wait_for grep -qs 'Server listening' "$RUN/sshd.log"
}
