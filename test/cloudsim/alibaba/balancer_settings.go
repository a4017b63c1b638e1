package alibaba

import "cmp"

// changeBalancer makes the action that changes one group of a balancer's attributes.
func changeBalancer(read func(*Balancer, *request), required ...string) action {
	return func(s *Sim, r *request) (reply, *apiError) {
		stored := s.unlockedBalancerOf(r)
		changed := *stored
		r.require(required...)
		read(&changed, r)
		if err := r.check(); err != nil {
			return nil, err
		}
		*stored = changed
		return reply{}, nil
	}
}

func (b *Balancer) readName(r *request) { b.Name = r.matching("LoadBalancerName", b.Name, namePattern) }

func (b *Balancer) readStatus(r *request) {
	b.Status = r.oneOf("LoadBalancerStatus", b.Status, active, inactive)
}

func (b *Balancer) readDeleteProtection(r *request) {
	b.DeleteProtection = r.onOff("DeleteProtection", b.DeleteProtection)
}

// readModificationProtection stores what only the console obeys.
func (b *Balancer) readModificationProtection(r *request) {
	const unprotected = "NonProtection"
	b.ModificationProtectionStatus = r.oneOf("ModificationProtectionStatus", unprotected, unprotected, "ConsoleProtection")
	b.ModificationProtectionReason = r.matching("ModificationProtectionReason", "", namePattern)
	if b.ModificationProtectionStatus == unprotected {
		b.ModificationProtectionReason = ""
	}
}

func (b *Balancer) readSpec(r *request) {
	r.flag("AutoPay", false)
	b.Spec = r.oneOf("LoadBalancerSpec", "slb.s1.small",
		"slb.s1.small", "slb.s2.small", "slb.s2.medium", "slb.s3.small", "slb.s3.medium", "slb.s3.large")
	if b.InstanceChargeType == byCapacity {
		b.Spec = "slb.lcu.elastic"
	}
}

func (b *Balancer) readInternetSpec(r *request) {
	r.flag("AutoPay", false)
	if b.InternetChargeType == byTraffic {
		b.Bandwidth = 0
	}
	b.InternetChargeType = r.oneOf("InternetChargeType", b.InternetChargeType, byTraffic, byBandwidth)
	if b.InternetChargeType == byTraffic {
		// Only a balancer that pays for its bandwidth has a say in it.
		r.number("Bandwidth", 0, -1, maxBandwidth)
		b.Bandwidth = maxBandwidth
		return
	}
	b.Bandwidth = r.number("Bandwidth", cmp.Or(b.Bandwidth, 1), 1, maxBandwidth)
	if b.AddressType == intranet || b.InstanceChargeType == byCapacity {
		r.refuse(badRequest("ActionNotAllowed", "A load balancer that is intranet or PayByCLCU cannot pay by bandwidth."))
	}
}
