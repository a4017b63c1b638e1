package alibaba_test

import (
	"fmt"
	"testing"

	"github.com/aliyun/alibaba-cloud-sdk-go/services/slb"

	"github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
)

func TestAccessListIsFoundByTagAndKeptWhileUsed(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.AddAccessList()
	id := read[slb.CreateAccessControlListResponse](a, "CreateAccessControlList AclName=web Tag.1.Key=a Tag.1.Value=1").AclId
	a.refuses("400 AclNameExist", "CreateAccessControlList AclName=web")
	a.do("TagResources ResourceType=acl ResourceId.1=%s Tag.1.Key=b Tag.1.Value=2", id)
	found := read[slb.DescribeAccessControlListsResponse](a, "DescribeAccessControlLists Tag.1.Key=a Tag.2.Key=b Tag.2.Value=2")
	equal(t, []any{found.TotalCount, found.Acls.Acl[0].AclId, len(found.Acls.Acl[0].Tags.Tag)}, []any{1, id, 2})

	a.do(`AddAccessControlListEntry AclId=%s AclEntrys=[{"entry":"10.0.0.0/8","comment":"office"}]`, id)
	lb := a.balancer()
	listener := a.listener("TCP", lb, 8080, "BackendServerPort=80 AclStatus=on AclType=white AclId="+id)
	list := read[slb.DescribeAccessControlListAttributeResponse](a, "DescribeAccessControlListAttribute AclId=%s", id)
	equal(t, list.AclEntrys.AclEntry, []slb.AclEntry{{AclEntryIP: "10.0.0.0/8", AclEntryComment: "office"}})
	equal(t, list.RelatedListeners.RelatedListener, []slb.RelatedListener{{LoadBalancerId: lb, ListenerPort: 8080, Protocol: "tcp", AclType: "white"}})

	a.refuses("400 AclInUsed", "DeleteAccessControlList AclId=%s", id)
	a.do("SetLoadBalancerTCPListenerAttribute %s AclStatus=off", listener)
	a.do("DeleteAccessControlList AclId=%s", id)
	equal(t, len(a.AccessLists()), 1)
}

func TestAccessListsAreLimited(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	add := "AddAccessControlListEntry AclId=" + a.AddAccessList() + " AclEntrys="
	for _, bad := range []string{`[{"entry":"10.0.0.1/8"}]`, `[{"entry":"fd00::/8"}]`, array(repeated(51, `{"entry":"10.0.%d.0/24"}`)...)} {
		a.refuses("400 InvalidParameter", "%s", add+bad)
	}
	for batch := range 6 {
		a.do("%s", add+array(repeated(50, fmt.Sprintf(`{"entry":"10.%d.%%d.0/24"}`, batch))...))
	}
	a.do(`%s[{"entry":"10.0.1.0/24"}]`, add)
	a.refuses("400 AclEntryOverLimit", `%s[{"entry":"10.9.1.0/24"}]`, add)
	last := read[slb.DescribeAccessControlListAttributeResponse](a, "DescribeAccessControlListAttribute AclId=%s Page=8 PageSize=40", a.AccessLists()[0].ID)
	equal(t, []int{last.TotalAclEntry, len(last.AclEntrys.AclEntry)}, []int{300, 20})

	a.SetQuotas(func(q *alibaba.Quotas) { q.AccessLists = 1 })
	a.refuses("400 AclOverLimit", "CreateAccessControlList AclName=more")
}
