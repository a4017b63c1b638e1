package doctor

import (
	"context"
	"strings"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// checkControlPlane looks at the pods, and has the API server run its own checks.
func (e *exam) checkControlPlane(ctx context.Context) []Finding {
	var findings []Finding
	if e.inMember() {
		findings = e.asReported(v1alpha1.ConditionControlPlaneReady)
	} else {
		for _, part := range []tenant.Part{tenant.PartAPIServer, tenant.PartControllerManager, tenant.PartScheduler} {
			_, problems := e.readyPods(ctx, part)
			findings = append(findings, problems...)
		}
	}
	if e.api != nil {
		findings = append(findings, e.tryReadiness(ctx)...)
	}
	return orFine(findings, "The API server, the controller manager and the scheduler are ready%s", e.there())
}

func (e *exam) tryReadiness(ctx context.Context) []Finding {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	body, err := e.api.CoreV1().RESTClient().Get().AbsPath("/readyz").DoRaw(ctx)
	if err == nil {
		return nil
	}
	var failing []string
	for line := range strings.Lines(string(body)) {
		if check, failed := strings.CutPrefix(line, "[-]"); failed {
			name, _, _ := strings.Cut(check, " ")
			failing = append(failing, name)
		}
	}
	cure := "See `kubectl -n " + e.Namespace + " logs deployment/" + e.Workload(tenant.PartAPIServer) + "`" + e.there()
	if len(failing) == 0 {
		return say(Fault, cure, "The API server is not ready: %v", err)
	}
	return say(Fault, cure, "The API server fails its own checks: %s", strings.Join(failing, ", "))
}
