#!/bin/sh
# The service of a machine that has joined runs a copy of the program, so an upgrade has to replace that too.
set -e
# dpkg also runs this when it takes back a step, such as a removal that was refused.
case "$1" in abort-*) exit 0 ;; esac
[ -e /etc/systemd/system/node-agent.service ] || exit 0

install -m 0755 /usr/bin/node-agent /usr/local/bin/node-agent.next
sync /usr/local/bin/node-agent.next
mv /usr/local/bin/node-agent.next /usr/local/bin/node-agent
[ ! -d /run/systemd/system ] || systemctl try-restart node-agent.service
