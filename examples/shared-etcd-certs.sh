#!/bin/sh
# Makes the certificates for shared-etcd.yaml in the directory given, and puts them into two Secrets.
# Keep that directory: ca.key is stored nowhere else, and renewals need it.
set -eu
umask 077
mkdir -p "${1:?usage: $0 DIRECTORY}"
cd "$1"

key="-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
authority() { # file, name
	[ -f "$1.key" ] || openssl req -x509 $key -days 3650 -subj "/CN=$2" -keyout "$1.key" -out "$1.crt"
}
leaf() { # file, CA, name, extensions
	printf '%b\n' "$4" >"$1.ext"
	openssl req -new $key -subj "/CN=$3" -keyout "$1.key" |
		openssl x509 -req -days 1825 -CA "$2.crt" -CAkey "$2.key" -CAcreateserial -extfile "$1.ext" -out "$1.crt"
}
secret() { kubectl create secret generic "$@" --dry-run=client -o yaml | kubectl apply --server-side -f -; }

# Members trust only the first CA as peers, so that no cluster's certificate can pass for a member.
authority ca shared-etcd-members
authority client-ca shared-etcd-clients
leaf member ca shared-etcd 'extendedKeyUsage=serverAuth,clientAuth\nsubjectAltName=DNS:*.etcd.shared-etcd.svc'
leaf tls client-ca root 'extendedKeyUsage=clientAuth'

kubectl create namespace shared-etcd --dry-run=client -o yaml | kubectl apply --server-side -f -
secret etcd -n shared-etcd --from-file=ca.crt --from-file=client-ca.crt --from-file=member.crt --from-file=member.key
secret shared-etcd -n kosmos-system --from-file=ca.crt --from-file=tls.crt --from-file=tls.key --from-file=client-ca.crt --from-file=client-ca.key
