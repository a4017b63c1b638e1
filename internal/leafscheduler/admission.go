package leafscheduler

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/kubenest-io/kubenest/internal/leafscheduler/distribution"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var leafToleration = corev1.Toleration{Key: v1alpha1.LeafNode, Operator: corev1.TolerationOpEqual, Value: "true", Effect: corev1.TaintEffectNoSchedule}

func addAdmission(mgr manager.Manager, options Options) error {
	host, portText, err := net.SplitHostPort(options.AdmissionAddress)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || port == 0 {
		return fmt.Errorf("--admission-address is %q; it must be like :9443", options.AdmissionAddress)
	}
	identity := &identity{root: mgr.GetClient(), namespace: options.Namespace}
	server := webhook.NewServer(webhook.Options{Host: host, Port: int(port), TLSOpts: []func(*tls.Config){func(config *tls.Config) {
		config.MinVersion, config.GetCertificate = tls.VersionTLS13, identity.certificate
	}}})
	server.Register("/pods", &webhook.Admission{Handler: router{root: mgr.GetCache(), allPods: options.AllPods}})
	return errors.Join(identity.setup(mgr), mgr.Add(server), mgr.AddReadyzCheck("certificate", identity.trusted))
}

// router sends new pods to the scheduler. Its configuration keeps reserved namespaces and Kubenest's own pods from it.
type router struct {
	root    client.Reader
	allPods bool
}

// Handle never refuses a pod: one that it cannot judge is admitted as it is, with a warning.
func (r router) Handle(ctx context.Context, request admission.Request) admission.Response {
	var pod corev1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return unjudged(err)
	}
	pod.Namespace = request.Namespace
	// A mirror pod has its Node too.
	if pod.Spec.NodeName != "" || distribution.OfDaemonSet(&pod) || pod.Spec.SchedulerName != Name && pod.Spec.SchedulerName != corev1.DefaultSchedulerName {
		return admission.Allowed("")
	}
	rule, err := ruleOf(ctx, r.root, &pod)
	if err != nil {
		return unjudged(err)
	}
	if pod.Spec.SchedulerName != Name && rule.Policy == "" && !r.allPods {
		return admission.Allowed("")
	}
	// Even under a term for ordinary Nodes, since the policy may change while the pod waits.
	tolerations := pod.Spec.Tolerations
	for _, needed := range append(rule.Tolerations(), leafToleration) {
		if !slices.ContainsFunc(tolerations, func(present corev1.Toleration) bool { return present.MatchToleration(&needed) }) {
			tolerations = append(tolerations, needed)
		}
	}
	return admission.Patched("",
		webhook.JSONPatchOp{Operation: "add", Path: "/spec/schedulerName", Value: Name},
		webhook.JSONPatchOp{Operation: "add", Path: "/spec/tolerations", Value: tolerations})
}

func unjudged(err error) admission.Response {
	return admission.Allowed("").WithWarnings(fmt.Sprintf("%s has left the pod as it is: %v", Name, err))
}
