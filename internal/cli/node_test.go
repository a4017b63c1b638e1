package cli_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func machine(name string) *v1alpha1.GlobalNode {
	return &v1alpha1.GlobalNode{ObjectMeta: named("", name), Spec: v1alpha1.GlobalNodeSpec{State: v1alpha1.NodeReserved}}
}

func occupiedMachine(name string) *v1alpha1.GlobalNode {
	node := machine(name)
	node.Spec.State, node.Spec.ClaimRef = v1alpha1.NodeOccupied, &v1alpha1.ClaimRef{Namespace: "team", Name: "demo", UID: "1"}
	return node
}

func TestMachines(t *testing.T) {
	h := startHost(t)
	held := machine("n4")
	held.Spec.Hold = true
	h.create(t, machine("n2"), occupiedMachine("n3"), held)

	t.Run("join token", func(t *testing.T) { testJoinToken(t, h) })

	t.Run("free warns of what the operator says about the new state", func(t *testing.T) {
		setLendable := func(status metav1.ConditionStatus, message string) {
			node := fetch(t, h, machine("n2"))
			node.Status.ObservedGeneration = node.Generation
			meta.SetStatusCondition(&node.Status.Conditions, metav1.Condition{Type: v1alpha1.ConditionLendable, Status: status, Reason: "Test", Message: message})
			must(t, h.Status().Update(t.Context(), node))
		}
		setLendable(metav1.ConditionFalse, "it is reserved")
		free := kosmosctl(t, "node free n2 --timeout 2m")
		eventually(t, "n2 to be free", func() bool { return fetch(t, h, machine("n2")).Spec.State == v1alpha1.NodeFree })
		setLendable(metav1.ConditionFalse, "it holds a local volume")
		contains(t, free.exits(0, "warning: n2 cannot be lent yet: it holds a local volume"), "n2 is free")

		setLendable(metav1.ConditionTrue, "")
		free = kosmosctl(t, "node free n2 --timeout 2m")
		free.exits(0)
		lacks(t, free.stderr.String(), "warning")
	})

	t.Run("one refusal does not stop the others", func(t *testing.T) {
		kosmosctl(t, "node reserve n3 n9 n2").exits(1, "n3 is occupied by the VirtualCluster team/demo", "there is no machine n9")
		if state := fetch(t, h, machine("n2")).Spec.State; state != v1alpha1.NodeReserved {
			t.Errorf("n2 is %s", state)
		}
		kosmosctl(t, "node free n3").exits(1, "kosmosctl scale vc demo -n team")
	})

	t.Run("release", func(t *testing.T) {
		kosmosctl(t, "node release n4").exits(0)
		if fetch(t, h, machine("n4")).Spec.Hold {
			t.Error("n4 is still held")
		}
	})

	t.Run("list", func(t *testing.T) {
		for _, line := range []string{"node list", "get nodes", "get globalnode n3", "get Node/n3"} {
			contains(t, kosmosctl(t, line).exits(0), "STATE", "n3", "occupied")
		}
		lacks(t, kosmosctl(t, "get nodes.v1.").exits(0), "n3")
		completions := kosmosctl(t, "__complete node free n2 n").exits(0)
		contains(t, completions, "n3\nn4\n")
		lacks(t, completions, "n2")
	})
}

func testJoinToken(t *testing.T, h testHost) {
	kosmosctl(t, "join token n2").exits(1, "has not published", "-n")
	ca, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "agents"}, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	must(t, err)
	h.create(t, &corev1.Namespace{ObjectMeta: named("", system)}, &corev1.ConfigMap{
		ObjectMeta: named(system, agentapi.CAConfigMap),
		Data:       map[string]string{agentapi.CAKey: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw}))},
	})

	kosmosctl(t, "join token fresh").exits(1, "must be a Node of the host")
	h.create(t, &corev1.Node{ObjectMeta: named("", "fresh")})
	kosmosctl(t, "join token fresh --timeout 100ms").exits(1, "while waiting for the GlobalNode fresh")

	start := time.Now().Truncate(time.Second)
	join := kosmosctl(t, "join token fresh --ttl 1h")
	h.create(t, machine("fresh"))
	line := join.exits(0, "as root")
	token, err := agentapi.ParseToken(strings.Fields(line)[5])
	must(t, err)
	if want := fmt.Sprintf("kosmosctl join node fresh --token %s --ca-cert-hash %s\n", token.Reveal(), agentapi.PinOf(ca)); line != want {
		t.Errorf("stdout is %q, want %q", line, want)
	}
	lacks(t, join.stderr.String(), token.Reveal())

	voucher, err := x509.ParseCertificate(fetch(t, h, machine("fresh")).Spec.Enrolment.Voucher)
	must(t, err)
	if agentapi.VoucherID(voucher) != token.ID() {
		t.Error("the voucher is not the token's")
	}
	if issued := voucher.NotAfter.Add(-time.Hour); issued.Before(start) || issued.After(time.Now()) {
		t.Errorf("the voucher expires at %s, not an hour after it was made", voucher.NotAfter)
	}
}
