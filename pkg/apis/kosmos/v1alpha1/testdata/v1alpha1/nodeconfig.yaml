apiVersion: kosmos.io/v1alpha1
kind: NodeConfig
metadata: {name: east-m1}
spec:
  devices: [{type: vxlan, name: vx-bridge, id: 54, port: 4876, mtu: 1400, addr: 220.0.2.41/8, local: 192.0.2.41, mac: "02:00:c0:00:02:29", bindDev: eth0}]
  arps: [{dev: vx-bridge, ip: 220.0.2.11, mac: "02:00:c0:00:02:0b"}]
  fdbs: [{dev: vx-bridge, ip: 192.0.2.11, mac: "02:00:c0:00:02:0b"}]
  routes: [{cidr: 10.244.0.0/16, dev: vx-bridge, gw: 220.0.2.11, in: vx-local}]
  rules:
    - {chain: arrival, action: mapDestination, in: vx-bridge, to: 10.120.0.0/16, mapTo: 10.220.0.0/16}
    - {chain: input, action: accept, fromPeers: vx-bridge, port: 4876}
    - {chain: forward, action: clampMSS, out: vx-bridge, mss: 1360}
    - {chain: nat, action: keepSource, from: 10.220.0.0/16, toPeers: vx-bridge, mark: 16384}
  probe: {address: 210.0.2.42, term: 3, misses: 3, answers: 2}
status: {observedGeneration: 1, interfaceMTU: 1500, lostInTerm: 3, problem: A route was refused, lastChangeTime: "2026-01-02T03:04:05Z", lastSyncTime: "2026-01-02T03:04:05Z"}
