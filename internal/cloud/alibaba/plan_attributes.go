package alibaba

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

// attribute pairs what a Service asks for with what a balancer has.
type attribute struct{ source, want, have string }

func (a attribute) differs() bool { return a.want != "" && a.want != a.have }

// change is empty if there is none.
func change(want, have string) string {
	if want == have {
		return ""
	}
	return want
}

func (s scope) fixedAttributes(want, have attributes) []attribute {
	addressType := annotationPrefix + "address-type"
	if s.cluster.APIServer != nil {
		addressType = "spec.exposure.loadBalancer.internal"
	}
	return []attribute{
		{addressType, want.addressType, have.addressType},
		{annotationPrefix + "ip-version", want.ipVersion, have.ipVersion},
		{annotationPrefix + "vswitch-id", want.vSwitch, have.vSwitch},
		{annotationPrefix + "master-zoneid", want.masterZone, have.masterZone},
		{annotationPrefix + "slave-zoneid", want.slaveZone, have.slaveZone},
		{annotationPrefix + "resource-group-id", want.resourceGroup, have.resourceGroup},
		{annotationPrefix + "instance-charge-type", want.metering, have.metering},
		{"spec.loadBalancerIP", want.address, have.address},
	}
}

func (s scope) planAttributes(p *plan, w *wish, b *balancer) error {
	if w.reuse != "" {
		if err := cmp.Or(s.admitBorrowing(w, b), s.matchBorrowed(w.attributes, b)); err != nil {
			return err
		}
		s.planBorrowing(p, w, b)
		return nil
	}
	if b.gone {
		return fmt.Errorf("the load balancer %s no longer exists", b.id)
	}
	want := w.attributes
	for _, a := range s.fixedAttributes(want, b.attributes) {
		if a.differs() {
			return cloud.Refuse("%s: the load balancer has %q, which cannot change to %q; undo the change, or make the Service again to get a new address", a.source, a.have, a.want)
		}
	}
	if b.metering == byUse && want.needsSpec() {
		return cloud.Refuse("%[1]sspec, %[1]scharge-type: the load balancer is %s, so it has no spec and cannot be %s", annotationPrefix, byUse, byBandwidth)
	}
	p.attributes = attributes{
		name: change(want.name, b.name), spec: change(want.spec, b.spec), tags: maps.Clone(want.tags),
		deleteProtection: change(want.deleteProtection, b.deleteProtection), modificationProtection: change(want.modificationProtection, b.modificationProtection),
	}
	maps.DeleteFunc(p.attributes.tags, func(key, value string) bool { return b.hasTag(key) && b.tags[key] == value })
	if change(want.chargeType, b.chargeType) == "" && change(want.bandwidth, b.bandwidth) == "" {
		return nil
	}
	p.attributes.chargeType, p.attributes.bandwidth = cmp.Or(want.chargeType, b.chargeType), want.bandwidth
	return p.attributes.settleBandwidth()
}

// settleBandwidth fits the bandwidth to a charge type that is about to be written.
func (a *attributes) settleBandwidth() error {
	if a.chargeType == byBandwidth {
		a.bandwidth = cmp.Or(a.bandwidth, defaultBandwidth)
	} else if a.bandwidth != "" {
		return cloud.Refuse("%[1]sbandwidth: it has no effect unless %[1]scharge-type is %s", annotationPrefix, byBandwidth)
	}
	return nil
}

func (s scope) admitBorrowing(w *wish, b *balancer) error {
	refuse := func(format string, args ...any) error {
		return cloud.Refuse("%s: the load balancer %s %s", w.reuseSource, b.id, fmt.Sprintf(format, args...))
	}
	borrowers := b.borrowers()
	_, joined := borrowers[s.cluster.ID]
	switch address := w.ingressAddress(); {
	case b.gone:
		return refuse("does not exist in %s", s.account.Region)
	case b.managed():
		return refuse("was made for a Service or an API server, and cannot be reused")
	case !joined && s.cluster.APIServer == nil && slices.Contains(slices.Collect(maps.Values(borrowers)), usedByAPIServer):
		return refuse("serves an API server, and cannot be reused")
	case b.vpc != "" && b.vpc != string(s.account.VPCID):
		return refuse("is not in the VPC %s", s.account.VPCID)
	case address != "" && address != b.address:
		return refuse("does not have the Service's present address %.50s; make the Service again to move it", address)
	case b.addressType == internet:
		return s.admitPublic()
	}
	return nil
}

// matchBorrowed refuses what would change a borrowed balancer for good.
func (s scope) matchBorrowed(want attributes, b *balancer) error {
	for _, a := range append(s.fixedAttributes(want, b.attributes),
		attribute{annotationPrefix + "spec", want.spec, b.spec},
		attribute{annotationPrefix + "charge-type", want.chargeType, b.chargeType},
		attribute{annotationPrefix + "bandwidth", want.bandwidth, b.bandwidth},
		attribute{annotationPrefix + "delete-protection", want.deleteProtection, b.deleteProtection},
		attribute{annotationPrefix + "modification-protection", want.modificationProtection, b.modificationProtection},
	) {
		if a.differs() {
			return cloud.Refuse("%s: the reused load balancer %s has %q, not %q, and only its owner can change that", a.source, b.id, a.have, a.want)
		}
	}
	return nil
}

func (s scope) planBorrowing(p *plan, w *wish, b *balancer) {
	tags := map[string]string{}
	if mine := tagBorrower + s.cluster.ID; !b.hasTag(mine) {
		if tags[mine] = usedByServices; s.cluster.APIServer != nil {
			tags[mine] = usedByAPIServer
		}
	}
	if !b.hasTag(tagReused) {
		tags[tagReused], tags[tagAddedReused] = "true", "true"
	}
	p.attributes.tags = tags

	by, _ := b.renamed()
	record := w.owner.String() + "/" + b.name
	switch name := w.attributes.name; {
	case name == "":
		p.restoreName = by == w.owner
	case name == b.name:
	case by == w.owner:
		p.attributes.name = name
	case b.hasTag(tagFormerName) || b.name == "" || len(escapeTag(tagFormerName, record)) > maxTagValue:
		p.warnings = append(p.warnings, cloud.Warning{Reason: reasonNotRenamed, Message: fmt.Sprintf(
			"The load balancer %s keeps its name: another Service has renamed it, or it has none that could be recorded and given back", b.id)})
	default:
		p.attributes.name, tags[tagFormerName] = name, record
	}
}

// take records a change that has been made.
func (a *attributes) take(change attributes) {
	a.name, a.spec = cmp.Or(change.name, a.name), cmp.Or(change.spec, a.spec)
	a.chargeType, a.bandwidth = cmp.Or(change.chargeType, a.chargeType), cmp.Or(change.bandwidth, a.bandwidth)
	a.deleteProtection, a.modificationProtection = cmp.Or(change.deleteProtection, a.deleteProtection), cmp.Or(change.modificationProtection, a.modificationProtection)
	maps.Copy(a.tags, change.tags)
}
