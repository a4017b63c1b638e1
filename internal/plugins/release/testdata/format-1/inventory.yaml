apiVersion: v1
kind: Secret
metadata:
  namespace: kube-system
  name: kubenest-plugin.web.cd7daf
  labels: {kosmos.io/plugin-inventory: "true"}
  annotations: {kosmos.io/plugin: web, kosmos.io/format: "1"}
data:
  inventory.json.gz: H4sIAAAAAAACA31RO4/cIBD+L9T2ncHGj23vqkhRikjXRCkGGNvc2YAA7ypa7X/POBsnKVbp0MfM95orsy5sObETq4AroWvToBzbquO9GGpolGQFi3i2yXrHTqJgeoaYaf6CquRP4qmigQtYgnLcsGCYErpsYTkAv2WSoA0loRnqXnS8reTYYG2E5qoCItjCFMHgsRJx9Wfrpj8U6h317vLb9febna4Mgn3DeDfGzpxoPqwz9H7xbrTTZwgErZjBQIZ9wcFKEixhzkSe6HdHUgCN90DsVrBjWPvFb5HwKSI6dqOvze7sUlW6HyWWreambHSF5QCyKyvDx0a1owC+exktLmYvlnMh6rpppGzbruv7YQBQSmt2+16w2fuP/+ZSkPX8/G+6T149zrVaKjHjo1hkHs90ll2KhYjlUThZuKCdZhKWlB0XzPjFfd20pjve699tjtbZNKN5sJ4yLPgrwRT9FkgRQkh/7b5iWPyPlcQfGCsO734x1MftJ+/7rZuQAgAA
