# Starts keepalived on the interface that has this Node's address.
set -eu
config="$(dirname "$0")/$NODE_NAME"
address=$(awk '$1 == "unicast_src_ip" { print $2 }' "$config")
interface=$(ip -o address show | awk -v address="$address/" 'index($4, address) == 1 { sub(/@.*/, "", $2); print $2; exit }')
if [ -z "$interface" ]; then
    echo "no interface of $NODE_NAME has $address" >&2
    exit 1
fi
{
    echo "\$INTERFACE=$interface"
    cat "$config"
} >/run/keepalived.conf
# After a crash these would name a process of the new container.
rm -f /run/keepalived.pid /run/vrrp.pid
exec keepalived --dont-fork --log-console --no-syslog --vrrp --use-file /run/keepalived.conf --pid /run/keepalived.pid --vrrp_pid /run/vrrp.pid
