package v1alpha1_test

import "testing"

func (a *api) testConvertPolicies(t *testing.T) {
	for spec, field := range map[string]string{
		``:                  "labelSelector",
		`labelSelector: {}`: "",
		`labelSelector: {matchExpressions: [{key: a, operator: In, values: [b]}, {key: c, operator: Exists}]}`: "",
		`labelSelector: {matchExpressions: [{key: a, operator: In}]}`:                                          "labelSelector",
		`labelSelector: {}, leafNodeSelector: {matchExpressions: [{key: a, operator: Is, values: [b]}]}`:       "leafNodeSelector",
		`labelSelector: {}, converters: {affinityConverter: {convertType: remove}}`:                            "",
		`labelSelector: {}, converters: {affinityConverter: {convertType: add}}`:                               "need affinity",
		`labelSelector: {}, converters: {nodeNameConverter: {convertType: merge, nodeName: a}}`:                "convertType",
		`labelSelector: {}, converters: {nodeNameConverter: {convertType: add, nodeName: "a b"}}`:              "nodeName",
		`labelSelector: {}, converters: {affinityConverter: {convertType: add, affinity: {nodeAffinity: {
			preferredDuringSchedulingIgnoredDuringExecution: [{weight: 5000000000, preference: {}}]}}}}`: "weight",
		`labelSelector: {}, converters: {topologySpreadConstraintsConverter: {convertType: add,
			topologySpreadConstraints: [{maxSkew: 5000000000, topologyKey: a, whenUnsatisfiable: DoNotSchedule}]}}`: "maxSkew",
		`labelSelector: {}, converters: {schedulerNameConverter: {convertType: add, schedulerName: a},
			nodeSelectorConverter: {convertType: replace, nodeSelector: {a: b}},
			tolerationConverter: {convertType: add, tolerations: [{operator: Exists}]},
			topologySpreadConstraintsConverter: {convertType: add, topologySpreadConstraints: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule}]},
			hostAliasesConverter: {convertType: add, hostAliases: [{ip: 192.0.2.1, hostnames: [a]}]}}`: "",
	} {
		for kind, namespace := range map[string]string{"PodConvertPolicy": "default", "ClusterPodConvertPolicy": ""} {
			policy := a.manifest(t, kind, "spec: {"+spec+"}")
			policy.SetNamespace(namespace)
			wantVerdict(t, kind+" "+spec, a.Create(t.Context(), policy), field)
		}
	}
}

func (a *api) testDaemonSets(t *testing.T) {
	const valid = `selector: {matchLabels: {a: b}}, template: {spec: {containers: [{name: a}]}}`
	for spec, field := range map[string]string{
		`template: {}`:               "selector",
		`selector: {}, template: []`: "template",
		valid + `, updateStrategy: {rollingUpdate: {maxUnavailable: 10%, maxSurge: 2}}`: "",
		valid + `, updateStrategy: {rollingUpdate: {maxUnavailable: 5000000000}}`:       "maxUnavailable",
		valid + `, minReadySeconds: 5000000000`:                                         "minReadySeconds",
	} {
		set := a.manifest(t, "DaemonSet", "spec: {"+spec+"}")
		set.SetNamespace("default")
		wantVerdict(t, spec, a.Create(t.Context(), set), field)
		if field == "" {
			wantVerdict(t, "another selector", a.Patch(t.Context(), set, specPatch(t, `selector: {matchLabels: {a: c}}`)), "selector")
		}
	}
}
