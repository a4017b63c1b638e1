#!/bin/sh
# Removing the package removes the service and its keys. That fails while the machine is lent, and the package then stays.
set -e
# dpkg says "remove", and rpm how many versions will be left. All else is an upgrade.
case "$1" in remove | 0) ;; *) exit 0 ;; esac
[ ! -e /etc/systemd/system/node-agent.service ] || /usr/bin/node-agent uninstall
