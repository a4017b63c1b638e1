package alibaba

import "crypto/tls"

type certificate struct {
	id   string
	pair tls.Certificate
	tags Tags
}

// AddCertificate uploads a server certificate for these hosts, which CABundle verifies, and returns its id.
func (s *Sim) AddCertificate(hosts ...string) (string, error) {
	pair, err := s.Certificate(hosts...)
	if err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	id := s.newID("cert")
	s.certificates[id] = &certificate{id: id, pair: pair, tags: Tags{}}
	return id, nil
}

func (c *certificate) reply() reply {
	return reply{
		"ServerCertificateId": c.id, "ServerCertificateName": c.id, "CommonName": c.pair.Leaf.Subject.CommonName,
		"SubjectAlternativeNames": wrapped("SubjectAlternativeName", c.pair.Leaf.DNSNames),
		"RegionId":                Region, "ResourceGroupId": ResourceGroupID, "Tags": wrapped("Tag", c.tags.list()),
	}
}

func (s *Sim) describeCertificates(r *request) (reply, *apiError) {
	r.accept("ServerCertificateId", "ResourceGroupId")
	tags := r.tags(tagsPerCall)
	found := those(inOrder(s.certificates), func(c *certificate) bool {
		return r.admits("ServerCertificateId", c.id) && r.admits("ResourceGroupId", ResourceGroupID) && c.tags.match(tags)
	})
	return reply{"ServerCertificates": wrapped("ServerCertificate", each(found, func(c *certificate) reply {
		return merged(c.reply(), reply{"ExpireTimeStamp": c.pair.Leaf.NotAfter.UnixMilli()})
	}))}, r.check()
}
