#!/bin/bash
# One connection of an HTTP proxy that wants a login, for socat's EXEC. Every tunnel ends at ADDRESS.
#
#   proxy.sh ADDRESS USER:PASSWORD
set -euo pipefail
wanted="basic $(printf %s "$2" | base64)"
given=
read -r _ target _
while read -r name value && [[ $name != $'\r' ]]; do
  if [[ ${name,,} == proxy-authorization: ]]; then given=${value%$'\r'}; fi
done
if [[ ${given,} != "$wanted" ]]; then
  printf 'HTTP/1.1 407 Login needed\r\nContent-Length: 0\r\n\r\n'
  exit
fi
printf 'HTTP/1.1 200 OK\r\n\r\n'
exec socat - "TCP:$1:${target##*:}"
